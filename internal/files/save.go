package files

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Save adds the whole checkout to archive, as bytes that the host doesn't
// interpret. It needs no container. With no base, every file is stored.
// What lies at or below a path of also is stored even if it is ignored build output.
func Save(ctx context.Context, c worktree.Checkout, archive *safefs.Archive, base string, also snapshot.Paths) (snapshot.Manifest, error) {
	manifest := snapshot.Manifest{Base: base}
	tree := &git.Tree{}
	if base != "" {
		var err error
		if tree, err = c.Mirror.Tree(ctx, base); err != nil {
			return manifest, err
		}
		if err := saveHostSide(ctx, c, archive, &manifest); err != nil {
			return manifest, err
		}
	}
	if err := archive.AddTree(ctx, snapshot.SectionPrivate, c.SandboxGitDir(), nil); err != nil {
		return manifest, err
	}
	folder, err := safefs.Dir(filepath.Dir(c.Dir())).Lstat(filepath.Base(c.Dir()))
	if errors.Is(err, fs.ErrNotExist) {
		return manifest, saveWithoutFiles(ctx, c, archive, &manifest)
	} else if err != nil {
		return manifest, err
	}
	manifest.Umask = ^folder.Mode() & 0o055
	filter, err := newOutputFilter(ctx, c, tree, manifest.Host)
	if err != nil {
		return manifest, err
	}
	missing := maps.Clone(tree.Entries)
	err = archive.Walk(ctx, c.Dir(), snapshot.LessGitFile(func(entry safefs.Entry) error {
		if filter.Defers(entry) && !also.Covers(entry.Path) {
			return nil
		}
		if committed, ok := tree.Entries[entry.Path]; ok {
			delete(missing, entry.Path)
			if same, err := snapshot.Matches(ctx, committed, entry, manifest.Umask); same || err != nil {
				return err
			}
		}
		return archive.Add(ctx, snapshot.SectionFiles, entry)
	}))
	if err != nil {
		return manifest, err
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if err := archive.Note(snapshot.SectionDeleted, name); err != nil {
			return manifest, err
		}
	}
	var kept map[string]bool
	kept, manifest.Dropped = filter.Verdict()
	maps.DeleteFunc(kept, func(name string, _ bool) bool { return also.Covers(name) })
	return manifest, saveIgnored(ctx, c, archive, kept)
}

// saveWithoutFiles lets the last commit stand in for a worktree that has been
// deleted, or it would come back with every file marked for deletion.
func saveWithoutFiles(ctx context.Context, c worktree.Checkout, archive *safefs.Archive, manifest *snapshot.Manifest) error {
	if manifest.Base = manifest.HostCommit(); manifest.Base == "" {
		return nil
	}
	tree, err := c.Mirror.Tree(ctx, manifest.Base)
	if err != nil {
		return err
	}
	for _, name := range tree.Gitlinks() {
		err = errors.Join(err, archive.Note(snapshot.SectionDeleted, name))
	}
	return err
}

// walkFiles walks the worktree while nothing else writes it.
func walkFiles(ctx context.Context, c worktree.Checkout, visit func(safefs.Entry) error) error {
	return safefs.WalkUnlocking(ctx, c.Dir(), snapshot.LessGitFile(visit))
}

func saveIgnored(ctx context.Context, c worktree.Checkout, archive *safefs.Archive, kept map[string]bool) error {
	if len(kept) == 0 {
		return nil
	}
	return archive.AddTree(ctx, snapshot.SectionFiles, c.Dir(), func(entry safefs.Entry) bool { return !kept[entry.Path] })
}

func saveHostSide(ctx context.Context, c worktree.Checkout, archive *safefs.Archive, manifest *snapshot.Manifest) (err error) {
	if manifest.Host, err = c.HostBranchTip(); err != nil {
		return err
	}
	if manifest.Synced, err = c.WorkRef(c.OwnRef(worktree.SyncedRef)); err != nil {
		return err
	}
	if err := c.HoldSaved(ctx, manifest.Host, manifest.Synced); err != nil {
		return err
	}
	// The branch may be about to go, and with it the only ref to the host's own commits.
	if manifest.Host != "" && manifest.Host != manifest.Synced {
		if err := c.UpdateRefs(ctx, worktree.RefUpdate{Name: c.OwnRef(worktree.ReplacedRef + manifest.Host), To: manifest.Host}); err != nil {
			return err
		}
	}
	at, err := safefs.Dir(c.HostGitDir()).ReadFile("HEAD", git.LargestRefFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if string(at) != "ref: "+c.HostRef()+"\n" {
		manifest.HostHead = string(at)
	}
	// Nothing else holds the commits of a detached HEAD against the user's `git gc`.
	if id := strings.TrimSpace(manifest.HostHead); git.IsObjectID(id) {
		if err := c.UpdateRefs(ctx, worktree.RefUpdate{Name: c.OwnRef(worktree.ReplacedRef + id), To: id}); err != nil {
			return err
		}
	}
	// These tie the directory to one name and place, and are made anew.
	return archive.AddTree(ctx, snapshot.SectionAdmin, c.HostGitDir(), func(entry safefs.Entry) bool {
		return slices.Contains([]string{"HEAD", "gitdir", "commondir", "locked"}, entry.Path) ||
			strings.HasPrefix(entry.Path, "foundry-") || strings.HasPrefix(entry.Path, "index.")
	})
}

// newOutputFilter never fails for what a sandbox wrote. If it can't tell what is tracked, nothing counts as ignored.
func newOutputFilter(ctx context.Context, c worktree.Checkout, base *git.Tree, hostTip string) (*snapshot.OutputFilter, error) {
	filter := &snapshot.OutputFilter{
		Folders: map[string]string{worktree.GuestGitDir: c.SandboxGitDir(), worktree.GuestWorkspace: c.Dir()},
		Groups:  map[string]*snapshot.IgnoredGroup{},

		Workspace: worktree.GuestWorkspace,
	}
	unknown := filter.Tracked.AddIndexIn(c.SandboxGitDir(), "index", "")
	for name := range base.Entries {
		if unknown == nil {
			unknown = filter.Tracked.Add(name)
		}
	}
	if hostTip != "" && unknown == nil {
		unknown = filter.Tracked.AddIndexIn(c.HostGitDir(), "index", "")
	}
	if hostTip != "" && hostTip != base.Commit && unknown == nil {
		unknown = filter.Tracked.AddCommit(ctx, c.Mirror.Work(), hostTip)
	}
	top := snapshot.IgnoreScope{Verbatim: unknown != nil}
	for _, file := range [][2]string{{c.SandboxGitDir(), "info/exclude"}, {c.Dir(), ".gitignore"}} {
		top.Patterns = top.Patterns.With(safefs.Dir(file[0]), file[1], "")
	}
	filter.Scopes = []snapshot.IgnoreScope{top}
	return filter, context.Cause(ctx)
}
