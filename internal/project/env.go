package project

import (
	"cmp"
	"maps"
	"slices"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/parse"
	"foundry/internal/project/devcontainer"
)

// variables are a devcontainer's containerEnv and remoteEnv. They may refer to
// the image's variables, so they are expanded only once the image is there.
type variables struct {
	container map[string]string
	remote    map[string]*string
	// file is the devcontainer's, or "".
	file string
}

// Env returns the sandbox's variables: the dev container's, with chosen, those of the config and the flags, over
// them. It expands ${containerEnv:NAME} there and in the project's commands. inherited returns the variables
// that the container has in any case, and is called only if something describes the dev container.
func (p *Project) Env(chosen config.Variables, inherited func() (config.Variables, error)) (config.Variables, error) {
	if p.env == nil {
		return chosen, nil
	}
	inContainer, err := inherited()
	if err != nil {
		return nil, err
	}
	var budget parse.Budget
	expand := func(text string) string { return devcontainer.InContainer(text, inContainer, &budget) }
	env := config.Variables{}
	for name, value := range p.env.container {
		env[name] = expand(value)
	}
	maps.Copy(inContainer, env)
	maps.Copy(inContainer, chosen)
	for name, value := range p.env.remote {
		if delete(env, name); value != nil {
			env[name] = expand(*value)
		}
	}
	for _, command := range slices.Concat(slices.Concat(p.Create, p.Setup.Start)...) {
		for i, word := range command.Args {
			command.Args[i] = expand(word)
		}
	}
	if err := budget.Err(); err != nil {
		return nil, fault.New(fault.Config, "%s: %w", cmp.Or(p.env.file, "the project's settings"), err)
	}
	// The home is foundry's to choose, since the image's own is read-only.
	delete(env, "HOME")
	maps.Copy(env, chosen)
	if err := env.Validate(); err != nil {
		return nil, fault.New(fault.Config, "the devcontainer's variables: %w", err)
	}
	return env, nil
}
