package commands

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/saved"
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
		return listTrash(env, host, opts.quiet)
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

func listTrash(env *Env, host *record.Host, quiet bool) error {
	cfg, err := host.UserConfig()
	if err != nil {
		return err
	}
	entries, err := saved.Trash(host)
	if err != nil {
		return err
	}
	type item struct {
		ID          string     `json:"id"`
		Name        string     `json:"name"`
		Repo        string     `json:"repo"`
		Branch      string     `json:"branch"`
		Base        string     `json:"base"`
		DestroyedAt time.Time  `json:"destroyed_at"`
		ExpiresAt   time.Time  `json:"expires_at"`
		Size        int64      `json:"size"`
		Error       *jsonError `json:"error,omitempty"`
	}
	var items []item
	t := terminal.Table{Headings: []string{"NAME", "ID", "REPO", "BRANCH", "SIZE", "DESTROYED"}, Shorten: []int{2, 3}}
	for _, entry := range entries {
		was, expires := entry.Sandbox, entry.DestroyedAt.Add(time.Duration(cfg.Trash.Keep))
		items = append(items, item{
			entry.ID, was.Name, was.Source.Location, was.Branch, was.Base,
			entry.DestroyedAt, expires, entry.Size, errorJSON(entry.Damage),
		})
		if entry.Damage != nil {
			was.Name = "(unreadable)"
		}
		t.Add(was.Name, entry.ID, was.Source.Name, was.Branch, size(entry.Size), age(entry.DestroyedAt)+" ago")
	}
	if !quiet || env.JSON {
		printList(env, items, t, "The trash is empty.")
		return nil
	}
	for _, row := range t.Rows {
		env.printer.Printf("%s\n", row[0])
	}
	return nil
}

func sandboxTable(infos []record.Info) terminal.Table {
	t := terminal.Table{
		Headings: []string{"NAME", "STATUS", "REPO", "BRANCH", "NETWORK", "AHEAD", "WORK", "AGE", "AGENT", "MESSAGE"},
		Shorten:  []int{2, 3, 9}, Drop: []int{3, 2, 4, 9}, Colours: sandboxColours(8),
	}
	for _, info := range infos {
		network := string(info.NetworkMode)
		if info.CredentialsExposed {
			network += " (not isolated)"
		}
		ahead, work := workCells(info.Work)
		t.Add(info.Name, string(info.Status), worktree.ShortName(info.Repo), info.Branch, network,
			ahead, work, age(info.CreatedAt), agentCell(info.Agent), messageCell(info.Agent))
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
