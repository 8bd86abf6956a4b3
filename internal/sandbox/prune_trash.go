package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/state"
)

// trash returns the entries that are to go.
func (f *orphanFinder) trash(ctx context.Context, keep time.Duration) ([]saved.TrashEntry, error) {
	if f.options.Trash {
		keep = 0
	}
	expired, err := saved.Expired(f.host, keep)
	if err != nil {
		return nil, err
	}
	if f.options.Trash {
		f.purge(ctx, expired)
	} else {
		for _, entry := range expired {
			expire := func(ctx context.Context) error { return saved.Expire(ctx, f.host, entry) }
			f.add("trash", entryName(entry), "it has been in the trash for longer than trash.keep", expire)
		}
	}
	folders, err := f.host.Home.Names("trash")
	for _, folder := range folders {
		if name, draft := strings.CutPrefix(folder, saved.DraftPrefix); draft {
			remove := func(context.Context) error { return safefs.RemoveAll(f.host.Home.Trash(folder)) }
			f.add("trash", folder, "an interrupted command left it", f.ifFree(name, remove))
		}
	}
	return expired, err
}

func entryName(entry saved.TrashEntry) string {
	return strings.TrimSpace(entry.Sandbox.Name + " (" + entry.ID + ")")
}

// purge adds entries that the user has asked to have deleted.
func (f *orphanFinder) purge(ctx context.Context, entries []saved.TrashEntry) {
	for i, unmerged := range UnmergedInTrash(ctx, f.host, entries) {
		reason := "it is in the trash, and can't be restored afterwards"
		if len(unmerged) > 0 {
			reason = fmt.Sprintf("it holds %s, and can't be restored afterwards", unmerged)
		}
		remove := func(ctx context.Context) error { return saved.RemoveFromTrash(ctx, f.host, entries[i]) }
		f.add("trash", entryName(entries[i]), reason, remove)
	}
}

// TrashOrphans is Orphans for only the entries of the trash that have these names or ids. It needs no engine.
func TrashOrphans(ctx context.Context, host *record.Host, namesOrIDs []string) ([]Orphan, error) {
	entries, err := saved.Trash(host)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, wanted := range namesOrIDs {
		var found []string
		for _, entry := range entries {
			if entry.ID == wanted && fault.CodeOf(entry.Damage) == state.CodeNewerFormat {
				return nil, entry.Damage
			} else if entry.ID == wanted || entry.Damage == nil && entry.Sandbox.Name == wanted {
				found = append(found, entry.ID)
			}
		}
		if len(found) == 0 {
			return nil, saved.NotInTrash(wanted)
		} else if len(found) > 1 {
			return nil, fault.New(fault.Usage, "the trash has %d sandboxes named %q", len(found), wanted).
				Hint("give the id of one; newest first, they are %s", strings.Join(found, ", "))
		}
		ids = append(ids, found...)
	}
	f := &orphanFinder{host: host}
	isOther := func(entry saved.TrashEntry) bool { return !slices.Contains(ids, entry.ID) }
	f.purge(ctx, slices.DeleteFunc(entries, isOther))
	return f.found, context.Cause(ctx)
}
