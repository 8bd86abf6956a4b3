package commands

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

type pruneOptions struct {
	sandbox.PruneOptions
	yes, dryRun, strict bool
}

func pruneCommand(env *Env) *cli.Command {
	var opts pruneOptions
	return &cli.Command{
		Name: "prune", ArgsUsage: "[flags] [NAME|ID...]", Usage: "Remove what no sandbox uses",
		Flags: []cli.Flag{
			toggle(&opts.yes, "yes,y", "don't ask"),
			toggle(&opts.dryRun, "dry-run", "only say what would be removed"),
			toggle(&opts.Stopped, "stopped", "destroy stopped sandboxes too"),
			toggle(&opts.Trash, "trash", "empty the trash, or delete only the named entries; this can't be undone"),
			toggle(&opts.Purge, "purge", "don't save pruned sandboxes in the trash"),
			strictFlag(&opts.strict),
			env.jsonFlag(),
		},
		BashComplete: env.completeEach(env.trashNames),
		Action:       env.action(0, many, onHost(opts.run)),
	}
}

type pruneItem struct {
	sandbox.Orphan
	// Result is removed, would_remove, skipped or failed.
	Result string     `json:"result"`
	Error  *jsonError `json:"error,omitempty"`
}

type pruneReport struct {
	Home  string      `json:"home"`
	Items []pruneItem `json:"items"`
	// Unreached are the addresses of the engines that could not be pruned.
	Unreached []string `json:"unreached_engines,omitempty"`
	// Disk is set in a dry run.
	Disk  *sandbox.DiskUse `json:"disk,omitempty"`
	Error *jsonError       `json:"error,omitempty"`
}

func (opts *pruneOptions) find(ctx context.Context, host *record.Host, entries []string) (sandbox.Findings, error) {
	if len(entries) == 0 {
		return sandbox.Orphans(ctx, host, opts.PruneOptions)
	}
	if opts.PruneOptions != (sandbox.PruneOptions{Trash: true}) {
		return sandbox.Findings{}, misusef("prune takes names only with --trash, and then no --stopped or --purge")
	}
	orphans, err := sandbox.TrashOrphans(ctx, host, entries)
	return sandbox.Findings{Orphans: orphans}, err
}

func (opts *pruneOptions) run(ctx context.Context, env *Env, host *record.Host, entries []string) error {
	found, err := opts.find(ctx, host, entries)
	if err != nil {
		return err
	}
	orphans := found.Orphans
	if len(orphans) == 0 {
		env.printer.Sayf("There is nothing to prune in %s.", host.Home)
	} else {
		env.printer.Sayf("%s to prune in %s:", plural(len(orphans), "thing"), host.Home)
	}
	if len(orphans) > 0 && !opts.dryRun && !opts.yes {
		for _, orphan := range orphans {
			env.printer.Sayf("  %s %s: %s", orphan.Kind, orphan.Name, orphan.Reason)
		}
		if err := env.prompter.Confirm(ctx, false, "remove "+plural(len(orphans), "thing")); err != nil {
			return err
		}
	}
	report, failed := pruneReport{Home: string(host.Home), Items: []pruneItem{}, Unreached: found.Unreached}, 0
	for _, orphan := range orphans {
		if err = context.Cause(ctx); err != nil {
			break
		}
		item := pruneOne(ctx, env, orphan, opts.dryRun)
		if report.Items = append(report.Items, item); item.Error != nil {
			failed++
		}
	}
	if err == nil && failed > 0 {
		err = fault.New(fault.Failed, "%d of %d could not be removed", failed, len(orphans))
	}
	if opts.dryRun && err == nil {
		if report.Disk = measureDisk(ctx, host, nil); report.Disk != nil && !env.JSON {
			env.printer.Sayf("Disk use: %s.", describeDisk(report.Disk))
		}
	}
	if opts.strict && err == nil {
		err = sandbox.LeftOut(found.Unreached)
	}
	report.Error = errorJSON(err)
	env.printIfJSON(report)
	return err
}

func pruneOne(ctx context.Context, env *Env, orphan sandbox.Orphan, dryRun bool) pruneItem {
	item, said := pruneItem{Orphan: orphan, Result: "would_remove"}, "would remove"
	if !dryRun {
		switch err := orphan.Remove(ctx); {
		case errors.Is(err, sandbox.ErrInUse):
			item.Result, item.Reason = "skipped", err.Error()
		case err != nil:
			item.Result, item.Error = "failed", errorJSON(err)
			env.printer.Error(fmt.Errorf("%s %s: %w", orphan.Kind, orphan.Name, err))
			return item
		default:
			item.Result = "removed"
		}
		said = item.Result
	}
	if !env.JSON {
		env.printer.Resultf("%s %s %s: %s", said, item.Kind, item.Name, item.Reason)
	}
	return item
}
