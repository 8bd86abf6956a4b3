package commands

import (
	"context"
	"slices"

	"foundry/internal/config"
	"foundry/internal/confine"
	"foundry/internal/terminal"
	"foundry/worktree"
)

// grantUncommitted follows the grant for the last commit. `foundry run` reads the
// settings as they are on disk, so after an edit it needs a grant of its own.
// If it needs none, what was to be said stands.
func grantUncommitted(
	ctx context.Context, env *Env, trust config.Trust, source worktree.Source,
	opts *trustOptions, report *trustReport, said string,
) (string, error) {
	if !source.Local || opts.from != "" {
		return said, nil
	}
	request, err := confine.TrustRequest(ctx, trust.Home, source)
	if err != nil {
		return "", err
	}
	if has, err := trust.Check(request); err != nil || has {
		return said, err
	}
	env.printer.Sayf("With its uncommitted changes, which only `foundry run` reads, %s asks for:", source.Location)
	for _, item := range request {
		env.printer.Sayf("  %s: %s (%s)", terminal.Escape(item.Key), terminal.Escape(item.Value.Value), terminal.Escape(item.Place()))
		if !slices.ContainsFunc(report.Items, func(listed config.Item) bool { return listed.Value == item.Value }) {
			report.Items = append(report.Items, item)
		}
	}
	if err := env.prompter.Confirm(ctx, opts.yes, "grant "+plural(len(request), "setting")); err != nil {
		return "", err
	}
	return "Granted to `foundry run` in %s.", trust.Add(ctx, request)
}
