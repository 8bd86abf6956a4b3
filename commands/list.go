package commands

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/internal/terminal"
	"foundry/worktree"
)

type listOptions struct {
	filter              sandbox.Filter
	trash, quiet, watch bool
}

func listCommand(env *Env) *cli.Command {
	var opts listOptions
	return &cli.Command{
		Name: "list", Aliases: []string{"ls"}, ArgsUsage: "[flags]", Usage: "List the sandboxes",
		Flags: append(filterFlags(&opts.filter),
			toggle(&opts.trash, "trash", "list the destroyed sandboxes that can be restored"),
			toggle(&opts.quiet, "quiet,q", "print only the names"),
			toggle(&opts.watch, "watch,w", "show a live view with CPU, memory, changes and what waits for approval"),
			env.jsonFlag(),
		),
		Action: env.action(0, 0, opts.run),
	}
}

func (opts *listOptions) run(ctx context.Context, env *Env, _ []string) error {
	switch {
	case opts.watch && (opts.trash || opts.quiet || env.JSON):
		return misusef("--watch takes no --trash, --quiet or --json")
	case opts.trash && !opts.filter.IsZero():
		return misusef("--trash takes no --repo or --label")
	case opts.watch:
		return watchList(ctx, env, opts.filter)
	}
	host, err := env.Host()
	if err != nil {
		return err
	}
	if opts.trash {
		return listTrash(ctx, env, host, opts.quiet)
	}
	boxes, err := sandbox.Select(ctx, host, opts.filter)
	if err != nil {
		return err
	}
	if opts.quiet && !env.JSON {
		for _, box := range boxes {
			env.printer.Printf("%s\n", box.Name)
		}
		return nil
	}
	infos := status.List(ctx, boxes)
	printList(env, infos, sandboxTable(infos), "There are no sandboxes. `foundry new REPO` makes one.")
	hasProblem := func(info record.Info) bool { return len(info.Problems) > 0 }
	if at := slices.IndexFunc(infos, hasProblem); at >= 0 && !env.JSON {
		env.printer.Sayf("%s is %s: %s. `foundry status NAME` says more.",
			infos[at].Name, infos[at].Status, infos[at].Problems[0].Message)
	}
	return nil
}

func filterFlags(filter *sandbox.Filter) []cli.Flag {
	return []cli.Flag{
		textFlag(&filter.Repo, "repo", "only sandboxes that were created from `REPO`").completes(files),
		repeated(&filter.Labels, "label", "only sandboxes with the label `KEY[=VALUE]`"),
	}
}

func sandboxTable(infos []record.Info) terminal.Table {
	t := terminal.Table{
		Headings: []string{"NAME", "STATUS", "REPO", "BRANCH", "NETWORK", "AHEAD", "WORK", "AGE", "AGENT", "MESSAGE"},
		Shorten:  []int{2, 3, 9}, Narrowest: map[int]int{9: 16}, Drop: []int{3, 2, 9},
		Colours: sandboxColours(8),
	}
	several := slices.ContainsFunc(infos, func(info record.Info) bool {
		return info.Engine != infos[0].Engine && info.Engine != "" && infos[0].Engine != ""
	})
	if several {
		t.Headings, t.Shorten = append(t.Headings, "ENGINE"), append(t.Shorten, len(t.Headings))
	}
	for _, info := range infos {
		network := string(info.NetworkMode)
		if info.CredentialsExposed {
			network += " (not isolated)"
		}
		ahead, work := workCells(info.Work)
		cells := []string{
			info.Name, string(info.Status), worktree.ShortName(info.Repo), info.Branch, network,
			ahead, work, age(info.CreatedAt), agentCell(info.Agent), messageCell(info.Agent), info.Engine,
		}
		t.Add(cells[:len(t.Headings)]...)
	}
	return t
}

// statusColour colours a table whose second column is a sandbox's status.
func statusColour(column int, cell string) terminal.Colour {
	if column != 1 {
		return terminal.Plain
	}
	return map[record.Status]terminal.Colour{
		record.Running: terminal.Green, record.Broken: terminal.Red,
		record.Degraded: terminal.Yellow, record.Unknown: terminal.Yellow,
	}[record.Status(cell)]
}

// workCells fills the columns AHEAD and WORK.
func workCells(work *record.Work) (ahead, state string) {
	if work == nil {
		return "?", "?"
	}
	var states []string
	add := func(state string, when bool) {
		if when {
			states = append(states, state)
		}
	}
	add("rebasing", work.Rebasing)
	add("merged", work.Merged)
	add("dirty", work.Uncommitted || work.Stashed)
	add("unpushed", work.Unpushed > 0 && !work.Merged || work.Elsewhere > 0)
	add("behind", work.Behind > 0 && !work.Merged)
	return strconv.Itoa(work.Ahead), cmp.Or(strings.Join(states, ","), "clean")
}
