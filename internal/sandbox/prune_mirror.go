package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/worktree"
)

// usage is what the sandboxes and the trash depend on.
type usage struct {
	mirrors, ids, images map[string]bool
	// expiring are the ids whose refs go with their trash entries.
	expiring map[string]bool
}

// inUse reads every record, as if the entries in expiring were gone.
func inUse(host *record.Host, expiring []saved.TrashEntry) (usage, error) {
	used := usage{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, entry := range expiring {
		used.expiring[entry.ID] = true
	}
	add := func(id string, record record.Record) {
		used.ids[id], used.mirrors[record.Source.Key], used.images[record.Settings.ImageID] = true, true, true
		for _, service := range record.Settings.Project.Services {
			used.images[service.ImageID] = true
		}
	}
	readTrash := func() error {
		entries, err := saved.TrashEntries(host)
		for _, entry := range entries {
			if !used.expiring[entry.ID] {
				add(entry.ID, entry.Sandbox)
			}
		}
		return err
	}
	// A restore and a destroy move a record in opposite directions, writing the
	// new before removing the old. Reading the trash on both sides misses neither.
	if err := readTrash(); err != nil {
		return used, err
	}
	boxes, err := host.ReadAll()
	for _, box := range boxes {
		add(box.ID, box.Record)
	}
	return used, errors.Join(err, readTrash())
}

func (f *orphanFinder) mirrors(ctx context.Context, used usage) error {
	keys, err := f.host.Home.Names("repos")
	if err != nil {
		return err
	}
	for _, key := range keys {
		mirror := worktree.MirrorOf(f.host.Home, worktree.Source{Key: key, Name: key})
		err := mirror.Exclusively(func() error {
			if contents, err := mirror.Contents(ctx); err != nil {
				f.host.Report.Warn("the mirror %s is left alone: %v", key, err)
			} else {
				f.mirror(mirror, contents, used)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *orphanFinder) mirror(mirror *worktree.Mirror, contents worktree.Contents, used usage) {
	host, names := f.host, slices.Concat(contents.Worktrees, contents.Branches)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		checkout := worktree.Checkout{Mirror: mirror, Name: name}
		if record.ValidName(name) && !host.HasFolder(name) && !checkout.Elsewhere() {
			retire := func(ctx context.Context) error {
				if host.HasFolder(name) {
					return ErrInUse
				}
				return files.Retire(ctx, checkout)
			}
			f.add("branch", checkout.HostBranch(), "its worktree is gone", f.ifFree(name, retire))
		}
	}
	// A record that can't be read has no id, and may own any of these.
	for _, id := range contents.IDs {
		if !used.ids[id] && !used.expiring[id] && !used.ids[""] {
			f.add("refs", "refs/foundry/"+id, "their sandbox is gone", func(ctx context.Context) error {
				if now, err := inUse(host, nil); err != nil || now.ids[id] {
					return cmp.Or(err, ErrInUse)
				}
				return saved.DropCommits(ctx, host, worktree.Checkout{Mirror: mirror, ID: id})
			})
		}
	}
	if !mirrorNeeded(host, mirror, contents, used) {
		remove := func(ctx context.Context) error { return deleteMirror(ctx, host, mirror) }
		f.add("mirror", mirror.Source.Key, "no sandbox and nothing in the trash uses it", remove)
	}
}

func mirrorNeeded(host *record.Host, mirror *worktree.Mirror, contents worktree.Contents, used usage) bool {
	return used.mirrors[mirror.Source.Key] || len(contents.UserRefs) > 0 ||
		slices.ContainsFunc(contents.IDs, func(id string) bool { return used.ids[id] }) ||
		slices.ContainsFunc(contents.Worktrees, func(name string) bool {
			return host.HasFolder(name) || worktree.Checkout{Mirror: mirror, Name: name}.Elsewhere()
		})
}

func deleteMirror(ctx context.Context, host *record.Host, mirror *worktree.Mirror) error {
	deleted := false
	err := mirror.Exclusively(func() error {
		used, err := inUse(host, nil)
		if err != nil {
			return err
		}
		contents, err := mirror.Contents(ctx)
		if err != nil || len(contents.Branches) > 0 || mirrorNeeded(host, mirror, contents, used) {
			return err
		}
		deleted = true
		return mirror.Delete()
	})
	return cmp.Or(err, fault.OnlyIf(!deleted, ErrInUse))
}
