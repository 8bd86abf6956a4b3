package commands

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

type destroyOptions struct {
	sandbox.DestroyOptions
	force, yes bool
}

func destroyCommand(env *Env) *cli.Command {
	var opts destroyOptions
	return &cli.Command{
		Name: "destroy", Aliases: []string{"rm"}, ArgsUsage: "NAME... [flags]",
		BashComplete: env.completeEach(env.sandboxNames),
		Usage:        "Remove sandboxes, after saving their work in the trash",
		Flags: append(destroyFlags(&opts.DestroyOptions),
			toggle(&opts.force, "force,f", "don't fail on an unknown name, and don't ask"),
			toggle(&opts.yes, "yes,y", "don't ask before a --purge"),
			env.jsonFlag(),
		),
		Action: env.action(1, many, onHost(opts.run)),
	}
}

func destroyFlags(options *sandbox.DestroyOptions) []cli.Flag {
	return []cli.Flag{
		toggle(&options.KeepWorktree, "keep-worktree", "leave the worktree and its branch on the host"),
		toggle(&options.Purge, "purge", "skip the trash; this can't be undone"),
		toggle(&options.WithoutEngine, "without-engine", "go ahead although the sandbox's engine is gone for good"),
		lastSyncedFlag(&options.LastSynced),
	}
}

func strictFlag(strict *bool) cli.Flag {
	return toggle(strict, "strict", "fail if an engine that foundry has used doesn't answer")
}

func (opts *destroyOptions) run(ctx context.Context, env *Env, host *record.Host, names []string) error {
	if names = distinct(names); opts.Purge && env.prompter.CanAsk() {
		what := "destroy " + strings.Join(names, ", ") + " for good"
		if err := env.prompter.Confirm(ctx, opts.yes || opts.force, what); err != nil {
			return err
		}
	}
	results := make([]sandbox.DestroyResult, len(names))
	sandbox.InParallel(len(names), func(i int) {
		if results[i] = opts.destroy(ctx, env, host, names[i]); opts.force {
			results[i] = sandbox.SkipIfMissing(results[i])
		}
		printDestroyed(env, results[i])
	})
	sandbox.ExpireTrashOrWarn(ctx, host)
	return endDestroy(ctx, env, host, sandbox.DestroyReport{Results: results})
}

func (opts *destroyOptions) destroy(
	ctx context.Context, env *Env, host *record.Host, name string,
) sandbox.DestroyResult {
	if result, cleared := sandbox.ClearWithoutEngine(ctx, host, name, opts.DestroyOptions); cleared {
		return result
	}
	// A sandbox that the user didn't name in full must not be hit.
	box, err := env.lookUp(ctx, name, wholeName)
	if err != nil {
		return sandbox.DestroyResult{Name: name, Result: sandbox.Failed, Err: err}
	}
	return sandbox.Destroy(ctx, box, opts.DestroyOptions)
}

func printDestroyed(env *Env, result sandbox.DestroyResult) {
	if result.Err != nil {
		reportFailure(env, result.Name, result.Err)
	}
	if result.Err != nil || env.JSON {
		return
	}
	line := strings.ReplaceAll(string(result.Result), "_", " ") + " " + result.Name
	if result.Reason != "" {
		line += ": " + result.Reason
	}
	if result.Worktree != "" {
		line += ", and kept " + result.Worktree
	}
	env.printer.Resultf("%s", line)
	if result.VolumesDropped {
		env.printer.Sayf("  its volumes, with its services' data, are not kept in the trash")
	}
	if len(result.Dropped) > 0 {
		env.printer.Sayf("  not saved, as ignored build output: %s", strings.Join(result.Dropped, ", "))
	}
}

// endDestroy says how to undo what was destroyed, and prints the JSON.
func endDestroy(ctx context.Context, env *Env, host *record.Host, report sandbox.DestroyReport) error {
	type item struct {
		sandbox.DestroyResult
		Error *jsonError `json:"error,omitempty"`
	}
	var items []item
	var failures []error
	var trashed []string
	keptWorktree := false
	for _, result := range report.Results {
		items, failures = append(items, item{result, errorJSON(result.Err)}), append(failures, result.Err)
		if result.Result == sandbox.Destroyed && result.TrashID != "" {
			trashed, keptWorktree = append(trashed, result.Name), keptWorktree || result.Worktree != ""
		}
	}
	switch {
	case keptWorktree:
		env.printer.Sayf("`foundry restore NAME --name NEW` brings a sandbox back beside its kept worktree.")
	case len(trashed) == 1:
		env.printer.Sayf("`foundry restore %s` undoes that.", trashed[0])
	case len(trashed) > 1:
		env.printer.Sayf("`foundry restore NAME` brings one back.")
	}
	return endCleanup(ctx, env, host, items, failures, report)
}

type destroyAllOptions struct {
	sandbox.DestroyAllOptions
	yes bool
}

func destroyAllCommand(env *Env) *cli.Command {
	var opts destroyAllOptions
	return &cli.Command{
		Name: "destroy-all", ArgsUsage: "[flags]", Usage: "Destroy every sandbox, or those that match",
		Flags: slices.Concat(
			filterFlags(&opts.Filter),
			[]cli.Flag{
				optional(&opts.Filter.OlderThan, "older-than",
					"only sandboxes that were created more than `DURATION` ago, such as 12h or 7d", parseDuration),
				optional(&opts.Filter.Idle, "idle",
					"only sandboxes that neither you nor their agent has used for `DURATION`", parseDuration),
				toggle(&opts.Filter.Merged, "merged", "only sandboxes whose work has all been merged"),
				toggle(&opts.yes, "yes,y", "don't ask"),
				toggle(&opts.DryRun, "dry-run", "only say what would be destroyed"),
				strictFlag(&opts.Strict),
			},
			append(destroyFlags(&opts.DestroyOptions), env.jsonFlag()),
		),
		Action: env.action(0, 0, onHost(opts.run)),
	}
}

func (opts *destroyAllOptions) run(ctx context.Context, env *Env, host *record.Host, _ []string) error {
	boxes, err := sandbox.Select(ctx, host, opts.Filter)
	if err != nil {
		return err
	}
	if len(boxes) == 0 {
		env.printer.Sayf("There is nothing to destroy in %s.", host.Home)
	} else {
		env.printer.Sayf("%s in %s:", plural(len(boxes), "sandbox"), host.Home)
	}
	if len(boxes) > 0 && !opts.DryRun {
		what := "destroy " + plural(len(boxes), "sandbox")
		if opts.Purge {
			what += " for good"
		}
		if !opts.yes && env.prompter.CanAsk() {
			for _, box := range boxes {
				env.printer.Sayf("  %s", box.Name)
			}
		}
		if err := env.prompter.Confirm(ctx, opts.yes, what); err != nil {
			return err
		}
	}
	opts.Done = func(result sandbox.DestroyResult) { printDestroyed(env, result) }
	return endDestroy(ctx, env, host, sandbox.DestroyAll(ctx, host, boxes, opts.DestroyAllOptions))
}
