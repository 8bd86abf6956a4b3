package devcontainer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// addRunArgs takes the variables from the options of `docker run`, and refuses each other option.
// As in the reference CLI, --env wins over containerEnv, and that over --env-file.
func (r *reader) addRunArgs(ctx context.Context, args []scalar) error {
	env, flags := map[string]string{}, map[string]string{}
	var refused []string
	for i := 0; i < len(args); i++ {
		option, value, joined := splitOption(r.expand(string(args[i])))
		if option != "-e" && option != "--env" && option != "--env-file" {
			// A word without a dash is the value of the option before it.
			if strings.HasPrefix(option, "-") || i == 0 {
				refused = append(refused, option)
			}
			continue
		}
		if !joined {
			if i++; i == len(args) {
				return fmt.Errorf("runArgs ends in %s, which needs a value", option)
			}
			value = r.expand(string(args[i]))
		}
		if option != "--env-file" {
			r.addVariable(flags, value)
		} else if err := r.addEnvFile(ctx, env, value); err != nil {
			return fmt.Errorf("runArgs: %w", err)
		}
	}
	maps.Copy(env, r.ContainerEnv)
	maps.Copy(env, flags)
	r.ContainerEnv = env
	if len(refused) > 0 {
		slices.Sort(refused)
		r.Refused = append(r.Refused, "runArgs "+strings.Join(slices.Compact(refused), " "))
	}
	return nil
}

// splitOption reads --name=value and -nvalue.
func splitOption(word string) (option, value string, joined bool) {
	if len(word) > 2 && word[0] == '-' && word[1] != '-' {
		return word[:2], strings.TrimLeft(word[2:], "= "), true
	}
	return strings.Cut(word, "=")
}

func (r *reader) addVariable(env map[string]string, pair string) {
	name, value, set := strings.Cut(pair, "=")
	if !set {
		value, set = r.given(name)
	}
	if set {
		env[name] = value
	}
}

// addEnvFile reads a file by its path from the repository's top, where the reference CLI runs docker.
func (r *reader) addEnvFile(ctx context.Context, env map[string]string, spelling string) error {
	name, inside := fileset.Resolve(r.set, ".", spelling)
	if !inside {
		r.Refused = append(r.Refused, "the host's env file "+spelling)
		return nil
	}
	set := r.set
	if included, err := fileset.Has(r.variables.Included, name); err != nil {
		return err
	} else if included {
		set = r.variables.Included
	}
	text, err := fileset.ReadText(ctx, set, name)
	if errors.Is(err, fs.ErrNotExist) {
		r.Rewritten = append(r.Rewritten,
			"the env file "+name+" is neither committed nor included, and counts as empty")
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	found, err := parse.RawEnv(text, r.given, &r.budget)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	maps.Copy(env, found)
	return nil
}
