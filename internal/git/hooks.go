package git

import (
	"context"
	"slices"
	"strings"
)

// hookless are the commands for which git has no hook, so that they need no look at the config.
var hookless = []string{
	"cat-file", "config", "diff-tree", "for-each-ref", "index-pack", "init", "ls-files", "ls-remote", "ls-tree",
	"merge-base", "pack-objects", "rev-list", "rev-parse", "upload-pack", "version",
}

// withoutHooks turns off the hooks that a config defines, which git runs from 2.54
// on whatever core.hooksPath says. Foundry's own repositories can have them too:
// a hook manager that the user runs in a worktree writes to work.git's config.
func (g Repo) withoutHooks(ctx context.Context, verb string) (Repo, error) {
	if slices.Contains(hookless, verb) {
		return g, nil
	}
	keys, err := g.Output(ctx, "config", "--null", "--name-only", "--get-regexp", `^hook\..*\.event$`)
	if err != nil && !ExitedWith(err, 1) {
		return g, err
	}
	for _, key := range Fields(keys) {
		g = g.WithSetting(strings.TrimSuffix(key, "event")+"enabled", "false")
	}
	return g, nil
}
