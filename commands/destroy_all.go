package commands

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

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
					"only sandboxes that have had no command, request or changed file for `DURATION`", parseDuration),
				toggle(&opts.yes, "yes,y", "don't ask"),
				toggle(&opts.DryRun, "dry-run", "only say what would be destroyed"),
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
