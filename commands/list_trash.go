package commands

import (
	"cmp"
	"context"
	"strings"
	"time"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/saved"
	"foundry/internal/terminal"
)

// trashItem is an entry of the trash. Its JSON is a contract.
type trashItem struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Repo        string    `json:"repo"`
	Branch      string    `json:"branch"`
	Base        string    `json:"base"`
	DestroyedAt time.Time `json:"destroyed_at"`
	ExpiresAt   time.Time `json:"expires_at"`
	Size        int64     `json:"size"`
	// Unmerged is nil if that is unknown.
	Unmerged sandbox.Unmerged `json:"unmerged"`
	Error    *jsonError       `json:"error,omitempty"`
}

func listTrash(ctx context.Context, env *Env, host *record.Host, quiet bool) error {
	cfg, err := host.UserConfig()
	if err != nil {
		return err
	}
	entries, err := saved.Trash(host)
	if err != nil {
		return err
	}
	if quiet && !env.JSON {
		for _, entry := range entries {
			env.printer.Printf("%s\n", cmp.Or(entry.Sandbox.Name, unreadableEntry))
		}
		return nil
	}
	var items []trashItem
	t := terminal.Table{
		Headings: []string{"NAME", "ID", "REPO", "BRANCH", "SIZE", "DESTROYED", "UNMERGED"}, Shorten: []int{2, 3},
	}
	for i, unmerged := range sandbox.UnmergedInTrash(ctx, host, entries) {
		entry, cell := entries[i], "?"
		was, expires := entry.Sandbox, entry.DestroyedAt.Add(time.Duration(cfg.Trash.Keep))
		items = append(items, trashItem{
			entry.ID, was.Name, was.Source.Location, was.Branch, was.Base,
			entry.DestroyedAt, expires, entry.Size, unmerged, errorJSON(entry.Damage),
		})
		if unmerged != nil {
			cell = cmp.Or(strings.Join(unmerged, ","), "no")
		}
		t.Add(cmp.Or(was.Name, unreadableEntry), entry.ID, was.Source.Name, was.Branch, size(entry.Size),
			age(entry.DestroyedAt)+" ago", cell)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	printList(env, items, t, "The trash is empty.")
	return nil
}

const unreadableEntry = "(unreadable)"
