package devcontainer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/cli/opts"
	"github.com/sirupsen/logrus"

	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// mount is written as an object, or as the value of `docker run --mount`.
type mount struct {
	Type, Source, Target string
	// problem is why Docker would not take the value.
	problem error
}

func (m *mount) UnmarshalJSON(raw []byte) error {
	type plain mount
	if raw[0] != '"' {
		return json.Unmarshal(raw, (*plain)(m))
	}
	var line string
	if err := json.Unmarshal(raw, &line); err != nil {
		return err
	}
	// The library would print its own warnings, and takes a space beside a comma for part of a word.
	logrus.SetOutput(io.Discard)
	var option opts.MountOpt
	m.Source = line
	if m.problem = option.Set(regexp.MustCompile(`\s*,\s*`).ReplaceAllString(line, ",")); m.problem == nil {
		parsed := option.Value()[0]
		m.Type, m.Source, m.Target = string(parsed.Type), parsed.Source, parsed.Target
	}
	return nil
}

func (r *reader) addMounts(mounts []mount) {
	for _, m := range mounts {
		switch {
		case m.problem != nil:
			r.Refused = append(r.Refused, fmt.Sprintf("the mount %q (%v)", m.Source, m.problem))
		case cmp.Or(m.Type, "volume") == "volume":
			r.Volumes = append(r.Volumes, Volume{r.expand(m.Source), r.expand(m.Target)})
		default:
			r.Refused = append(r.Refused, fmt.Sprintf("the mount of %q", cmp.Or(m.Source, m.Type)))
		}
	}
}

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
