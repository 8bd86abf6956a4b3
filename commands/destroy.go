package commands

import (
	"context"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/saved"
	"foundry/internal/terminal"
)

type destroyOptions struct {
	sandbox.DestroyOptions
	force, yes bool
}

func destroyCommand(env *Env) *cli.Command {
	var opts destroyOptions
	return &cli.Command{
		Name: "destroy", Aliases: []string{"rm"}, ArgsUsage: "NAME... [flags]",
		Usage: "Remove sandboxes, after saving their work in the trash",
		Flags: append(destroyFlags(&opts.DestroyOptions),
			toggle(&opts.force, "force,f", "don't fail on an unknown name, and don't ask"),
			toggle(&opts.yes, "yes,y", "don't ask before a --purge"),
			env.jsonFlag(),
		),
		BashComplete: env.completeEach(env.sandboxNames),
		Action:       env.action(1, many, opts.run),
	}
}

func destroyFlags(options *sandbox.DestroyOptions) []cli.Flag {
	return []cli.Flag{
		toggle(&options.KeepWorktree, "keep-worktree", "leave the worktree and its branch on the host"),
		toggle(&options.Purge, "purge", "skip the trash; this can't be undone"),
		toggle(&options.WithoutEngine, "without-engine", "go ahead although the sandbox's Docker engine is gone for good"),
	}
}

func (opts *destroyOptions) run(ctx context.Context, env *Env, names []string) error {
	names = distinct(names)
	host, err := env.Host()
	if err != nil {
		return err
	}
	if opts.Purge && env.prompter.CanAsk() {
		if err := env.prompter.Confirm(ctx, opts.yes || opts.force, "destroy "+terminal.Escape(strings.Join(names, ", "))+" for good"); err != nil {
			return err
		}
	}
	outcomes := make([]sandbox.DestroyResult, len(names))
	sandbox.InParallel(len(names), func(i int) {
		box, err := env.openExactly(ctx, names[i])
		outcome := sandbox.DestroyResult{Name: names[i], Result: sandbox.Failed, Err: err}
		if err == nil {
			outcome = sandbox.Destroy(ctx, box, opts.DestroyOptions)
		}
		if opts.force {
			outcome = forgiveAbsence(outcome)
		}
		outcomes[i] = reportOutcome(env, outcome)
	})
	expireTrash(ctx, host)
	return endDestroy(ctx, env, host, outcomes)
}

func forgiveAbsence(outcome sandbox.DestroyResult) sandbox.DestroyResult {
	if errors.Is(outcome.Err, record.ErrNoSandbox) {
		outcome.Result, outcome.Reason, outcome.Err = sandbox.Skipped, "it doesn't exist", nil
	}
	return outcome
}

func reportOutcome(env *Env, outcome sandbox.DestroyResult) sandbox.DestroyResult {
	if outcome.Err != nil {
		reportFailure(env, outcome.Name, outcome.Err)
	}
	if outcome.Err != nil || env.JSON {
		return outcome
	}
	line := strings.ReplaceAll(string(outcome.Result), "_", " ") + " " + outcome.Name
	if outcome.Reason != "" {
		line += ": " + outcome.Reason
	}
	if outcome.Worktree != "" {
		line += ", and kept " + outcome.Worktree
	}
	env.printer.Printf("%s\n", terminal.Escape(line))
	if outcome.VolumesDropped {
		env.printer.Sayf("  its volumes, with its services' data, are not kept in the trash")
	}
	if len(outcome.Dropped) > 0 {
		env.printer.Sayf("  not saved, as ignored build output: %s", strings.Join(outcome.Dropped, ", "))
	}
	return outcome
}

type outcomeItem struct {
	sandbox.DestroyResult
	Error *jsonError `json:"error,omitempty"`
}

func endDestroy(ctx context.Context, env *Env, host *record.Host, outcomes []sandbox.DestroyResult) error {
	var items []outcomeItem
	var failures []error
	var saved []string
	kept := false
	for _, outcome := range outcomes {
		items, failures = append(items, outcomeItem{outcome, errorJSON(outcome.Err)}), append(failures, outcome.Err)
		if outcome.Result == sandbox.Destroyed && outcome.TrashID != "" {
			saved, kept = append(saved, outcome.Name), kept || outcome.Worktree != ""
		}
	}
	switch {
	case kept:
		env.printer.Sayf("`foundry restore NAME --name NEW` brings a sandbox back beside its kept worktree.")
	case len(saved) == 1:
		env.printer.Sayf("`foundry restore %s` undoes that.", saved[0])
	case len(saved) > 1:
		env.printer.Sayf("`foundry restore NAME` brings one back.")
	}
	return endBulk(ctx, env, host, items, failures)
}

// expireTrash is a chore on the side, so its failure doesn't fail the command.
func expireTrash(ctx context.Context, host *record.Host) {
	if err := saved.ExpireTrash(ctx, host); err != nil {
		host.Report.Warn("old entries stay in the trash: %v", err)
	}
}
