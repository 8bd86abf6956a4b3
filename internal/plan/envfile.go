package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// withEnvFiles turns each --env-file into an --env for every variable. A later file wins, and --env over all.
func (r Request) withEnvFiles(ctx context.Context, box *record.Sandbox, cfg config.Config) (Request, error) {
	check, report := r.pathCheck(box, cfg), box.Host.Report
	var entries []string
	for _, path := range r.EnvFiles {
		content, err := readEnvFile(path, check)
		if err != nil {
			return r, err
		}
		found, unset, err := parseEnvFile(ctx, content)
		if err != nil {
			return r, fault.New(fault.Usage, "--env-file %s: %w", path, err).
				Hint("write one NAME=VALUE to a line, and put a value with a $ or a quote in other quotes")
		}
		if len(unset) > 0 {
			report.Note("%s uses %s, which it doesn't set; only --env NAME reads a variable of the host",
				path, safefs.AbridgeList(unset))
		}
		if names := credentials.InEnvFile(content); len(names) > 0 {
			report.Warn("%s seems to hold secrets, which the sandbox can read: %s", path, strings.Join(names, ", "))
		}
		entries = append(entries, assignments(found)...)
	}
	r.Env, r.EnvFiles = append(entries, r.Env...), nil
	return r, nil
}

func readEnvFile(path string, check func(path string) error) (content []byte, err error) {
	actual, err := state.RealPath(path)
	if err == nil {
		content, err = safefs.ReadFile(actual, parse.MaxBytes)
	}
	if err != nil {
		return nil, fault.New(fault.Usage, "--env-file %s: %w", path, err).
			Hint("give the path of a regular file of at most %d MiB", parse.MaxBytes>>20)
	}
	return content, check(actual)
}

// parseEnvFile also names the variables that the file uses and doesn't set. The file may be a repository's, so it sees
// none of the host's.
func parseEnvFile(ctx context.Context, content []byte) (found config.Variables, unset []string, err error) {
	inside, used := config.Variables{"HOME": hostpath.GuestHome, "PATH": "$PATH"}, map[string]bool{}
	found, err = parse.Env(ctx, parse.Decode(content), func(name string) (string, bool) {
		value, set := inside[name]
		used[name] = !set
		return value, set
	}, &parse.Budget{})
	if err != nil && fault.CodeOf(err) != fault.Config {
		// The library quotes the line, which may be a secret.
		line := cmp.Or(regexp.MustCompile(`^line \d+`).FindString(err.Error()), "a line")
		return nil, nil, fmt.Errorf("%s can't be read", line)
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		if _, set := found[name]; used[name] && !set {
			unset = append(unset, name)
		}
	}
	return found, unset, cmp.Or(err, found.Validate())
}
