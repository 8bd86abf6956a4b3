package commands

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

type destroyAllOptions struct {
	sandbox.DestroyOptions
	filter      sandbox.Filter
	yes, dryRun bool
}

func destroyAllCommand(env *Env) *cli.Command {
	var opts destroyAllOptions
	return &cli.Command{
		Name: "destroy-all", ArgsUsage: "[flags]", Usage: "Destroy every sandbox, or those that match",
		Flags: slices.Concat(
			filterFlags(&opts.filter),
			[]cli.Flag{
				optional(&opts.filter.OlderThan, "older-than",
					"only sandboxes that were created more than `DURATION` ago, such as 12h or 7d", parseDuration),
				optional(&opts.filter.Idle, "idle",
					"only sandboxes that have had no command, request or changed file for `DURATION`", parseDuration),
				toggle(&opts.yes, "yes,y", "don't ask"),
				toggle(&opts.dryRun, "dry-run", "only say what would be destroyed"),
			},
			append(destroyFlags(&opts.DestroyOptions), env.jsonFlag()),
		),
		Action: env.action(0, 0, opts.run),
	}
}

func (opts *destroyAllOptions) run(ctx context.Context, env *Env, _ []string) error {
	host, err := env.Host()
	if err != nil {
		return err
	}
	boxes, err := sandbox.Select(ctx, host, opts.filter)
	if err != nil {
		return err
	}
	if len(boxes) == 0 {
		env.printer.Sayf("There is nothing to destroy in %s.", host.Home)
	} else {
		env.printer.Sayf("%s in %s:", plural(len(boxes), "sandbox"), host.Home)
	}
	if len(boxes) > 0 && !opts.dryRun {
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
	opts.Unless = opts.filter.SkipReason
	outcomes := make([]sandbox.DestroyResult, len(boxes))
	sandbox.InParallel(len(boxes), func(i int) { outcomes[i] = reportOutcome(env, destroyOne(ctx, boxes[i], opts)) })
	if !opts.dryRun && ctx.Err() == nil {
		expireTrash(ctx, host)
		if opts.filter.IsZero() {
			sweep(ctx, host)
		}
	}
	return endDestroy(ctx, env, host, outcomes)
}

func destroyOne(ctx context.Context, box *record.Sandbox, opts *destroyAllOptions) sandbox.DestroyResult {
	outcome := sandbox.DestroyResult{Name: box.Name, ID: box.ID, Result: sandbox.Failed, Err: context.Cause(ctx)}
	if outcome.Err != nil {
		return outcome
	}
	if !opts.dryRun {
		return forgiveAbsence(sandbox.Destroy(ctx, box, opts.DestroyOptions))
	}
	if outcome.Reason, outcome.Err = opts.filter.SkipReason(ctx, box); outcome.Err == nil {
		if outcome.Result = sandbox.WouldDestroy; outcome.Reason != "" {
			outcome.Result = sandbox.Skipped
		}
	}
	return outcome
}

// sweep removes what Docker finished after its foundry had been killed.
func sweep(ctx context.Context, host *record.Host) {
	engine, err := host.CurrentEngine(ctx)
	if fault.CodeOf(err) == fault.Engine {
		return // any sandbox has reported that, and with none there is no work to fail
	}
	var orphans []sandbox.Orphan
	if err == nil {
		orphans, err = sandbox.OrphanResources(ctx, host, engine)
	}
	for _, orphan := range orphans {
		if failure := orphan.Remove(ctx); !errors.Is(failure, sandbox.ErrInUse) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		host.Report.Warn("`foundry prune` may find more to remove: %v", err)
	}
}
