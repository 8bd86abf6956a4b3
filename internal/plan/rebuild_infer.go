package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/record"
)

// inferFlags is for a record that doesn't say what was a flag. Whatever the sandbox has that neither
// today's config nor its base commit would give it counts as one, so that nothing is lost.
func inferFlags(ctx context.Context, box *record.Sandbox, amendment Amendment) (flags Request, err error) {
	has := box.Settings
	flags.AllowDangerousMount = has.DangerousMounts
	bare, err := planBare(ctx, box, flags)
	if err != nil || lacksDevcontainer(has, bare) {
		flags.NoDevcontainer = true
		if bare, err = planBare(ctx, box, flags); err != nil {
			return flags, err
		}
	}
	builtIn, err := config.Defaults()
	if err != nil {
		return flags, err
	}
	would, gateway := bare.Box.Settings, has.Gateway
	if !strings.HasPrefix(has.Image, backend.ImageRepository+":") && has.Project.Build == nil {
		flags.Image = unless(has.Image, would.Image)
	}
	// The user's own image is trusted with more than a repository's, so one is never taken for the other.
	replaced := amendment.Image != "" || slices.Contains(amendment.Forget, "image")
	if flags.Image != "" && !replaced && mayName(ctx, bare.base.tree, flags.Image) {
		return flags, fault.New(fault.Refused, "%s doesn't record who chose its image, %s", box.Name, flags.Image).
			Hint("keep it with --image %s, or take today's with --forget image", flags.Image)
	}
	flags.Workdir = unless(has.Workdir, would.Workdir, ".")
	flags.Network = unless(gateway.Mode, would.Gateway.Mode, builtIn.Network.Mode)
	flags.Memory = optionalUnless(config.Size(has.Memory), config.Size(would.Memory), builtIn.Resources.Memory)
	flags.CPUs = optionalUnless(has.CPUs, would.CPUs, builtIn.Resources.CPUs)
	flags.MaxTokens = optionalUnless(gateway.MaxTokens, would.Gateway.MaxTokens, builtIn.Budget.MaxTokens)
	flags.AllowPR = unless(gateway.GitHub.AllowPR, would.Gateway.GitHub.AllowPR)
	flags.WithSSH, flags.NoIsolateCredentials = gateway.SSHAgent, gateway.ExposeCredentials
	flags.Labels = assignments(has.Labels)
	for _, rule := range gateway.Allow {
		if !slices.ContainsFunc(would.Gateway.Allow, rule.Equal) {
			flags.Allow = append(flags.Allow, rule.String())
		}
	}
	for _, mount := range has.Mounts {
		if !slices.Contains(would.Mounts, mount) {
			flags.Mounts = append(flags.Mounts, mountSpec(mount))
		}
	}
	variables := maps.Clone(has.Env)
	maps.DeleteFunc(variables, func(name, value string) bool {
		given, found := would.Env[name]
		_, inConfig := bare.Config.Env[name]
		// A devcontainer's PATH builds on the image's, which bare doesn't know.
		return found && (given == value || name == "PATH" && !inConfig)
	})
	flags.Env = assignments(variables)
	if flags.From, err = inferBranch(ctx, box); err != nil {
		return flags, err
	}
	if names := flags.given(); len(names) > 0 {
		box.Host.Report.Note("%s was made before foundry kept flags, so what it has beyond today's config stays, "+
			"as if given with --%s; --forget FLAG drops one", box.Name, strings.Join(names, ", --"))
	}
	return flags, nil
}

// planBare works out, without a word and without an image, what the sandbox's base commit gives with these flags.
func planBare(ctx context.Context, box *record.Sandbox, flags Request) (*Plan, error) {
	host := &record.Host{Home: box.Host.Home, Driver: box.Host.Driver, Getenv: box.Host.Getenv}
	p := &Plan{
		Request: flags, Box: &record.Sandbox{Record: box.Record, Host: host}, Previous: box,
		trust: trustIn(host, box.Source, false),
	}
	var err error
	if p.base.tree, err = box.Checkout().Mirror.Tree(ctx, box.Base); err != nil {
		return nil, err
	}
	layers, err := projectFiles{host, box.Source, p.base.tree}.load(ctx, nil)
	if err != nil {
		return nil, err
	}
	resolved, err := p.trust.resolve(layers)
	if err != nil {
		return nil, err
	}
	if err := p.applyConfig(ctx, resolved.Config); err != nil {
		return nil, err
	}
	if err := p.chooseWorkdir(); err != nil {
		return nil, err
	}
	if err := p.readProject(ctx, resolved); err != nil {
		return nil, err
	}
	return p, p.resolveEnv(func() (backend.ImageConfig, error) { return backend.ImageConfig{}, nil })
}

// mayName reports whether a commit's files could have named an image.
func mayName(ctx context.Context, tree *git.Tree, image string) bool {
	settings, unread := tree.ReadFile(ctx, config.ProjectFile)
	return unread == nil && strings.Contains(string(settings), image) ||
		len(tree.Names(".devcontainer"))+len(tree.Names(".devcontainer.json")) > 0
}

// lacksDevcontainer reports whether the sandbox shows that it was made without the project's devcontainer.
func lacksDevcontainer(has record.Settings, bare *Plan) bool {
	return bare.project.ImageFromDevcontainer && strings.HasPrefix(has.Image, backend.ImageRepository+":") ||
		len(bare.project.Setup.Start) > 0 && len(has.Project.Start) == 0
}

// inferBranch returns the source's default branch, or else the sandbox's own, whichever has the base in its history.
func inferBranch(ctx context.Context, box *record.Sandbox) (string, error) {
	mirror := box.Checkout().Mirror
	refs, err := mirror.LastRefs()
	if err != nil {
		return "", err
	}
	for _, branch := range []string{refs.Default, box.Branch} {
		if tip := refs.Branch(branch); tip != "" {
			if has, err := mirror.Upstream().IsAncestor(ctx, box.Base, tip); has || err != nil {
				return branch, err
			}
		}
	}
	return "", nil
}

// unless returns value, or zero if it is one of the usual ones.
func unless[T comparable](value T, usual ...T) (zero T) {
	if slices.Contains(usual, value) {
		return zero
	}
	return value
}

func optionalUnless[T comparable](value T, usual ...T) *T {
	if slices.Contains(usual, value) {
		return nil
	}
	return &value
}
