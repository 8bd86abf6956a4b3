package worktree

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

// The sections of a snapshot's archive.
const (
	sectionFiles   = "files"   // what differs from the base commit
	sectionDeleted = "deleted" // an empty member for each file of the base that is gone
	sectionPrivate = "git"     // the sandbox's git directory
	sectionAdmin   = "host"    // the host's index, and any rebase under way there
)

// Snapshot is what, beside its archive, it takes to bring a checkout back.
type Snapshot struct {
	// Base is the commit that holds the files that the archive leaves out.
	Base   string `json:"base"`
	Host   string `json:"host_commit"`
	Synced string `json:"synced_commit"`
	// HostHead is the host worktree's HEAD, if that had left its branch.
	HostHead string `json:"host_head,omitempty"`
	// Dropped names the ignored build output that was not kept.
	Dropped []string `json:"dropped,omitempty"`
	// Umask is the read and execute bits that the user's umask took from the checkout.
	Umask fs.FileMode `json:"umask,omitempty"`

	hostLost bool // what was saved of the host's git directory names objects that are gone
}

// Save adds the whole checkout to archive, as bytes that the host doesn't
// interpret. It needs no container. With no base, every file is stored.
// What lies at or below a path of also is stored even if it is ignored build output.
func (c Checkout) Save(ctx context.Context, archive *safefs.Archive, base string, also Paths) (Snapshot, error) {
	snapshot := Snapshot{Base: base}
	tree := &Tree{}
	if base != "" {
		var err error
		if tree, err = c.Mirror.Tree(ctx, base); err != nil {
			return snapshot, err
		}
		if err := c.saveHostSide(ctx, archive, &snapshot); err != nil {
			return snapshot, err
		}
	}
	if err := archive.AddTree(ctx, sectionPrivate, c.PrivateDir(), nil); err != nil {
		return snapshot, err
	}
	folder, err := safefs.Dir(filepath.Dir(c.Dir())).Lstat(filepath.Base(c.Dir()))
	if errors.Is(err, fs.ErrNotExist) {
		return snapshot, c.saveWithoutFiles(ctx, archive, &snapshot)
	} else if err != nil {
		return snapshot, err
	}
	snapshot.Umask = ^folder.Mode() & 0o055
	filter, err := c.newOutputFilter(ctx, tree, snapshot.Host)
	if err != nil {
		return snapshot, err
	}
	missing := maps.Clone(tree.entries)
	err = archive.Walk(ctx, c.Dir(), lessGitFile(func(entry safefs.Entry) error {
		if filter.defers(entry) && !also.covers(entry.Path) {
			return nil
		}
		if committed, ok := tree.entries[entry.Path]; ok {
			delete(missing, entry.Path)
			if same, err := committed.matches(ctx, entry, snapshot.Umask); same || err != nil {
				return err
			}
		}
		return archive.Add(ctx, sectionFiles, entry)
	}))
	if err != nil {
		return snapshot, err
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if err := archive.Note(sectionDeleted, name); err != nil {
			return snapshot, err
		}
	}
	var kept map[string]bool
	kept, snapshot.Dropped = filter.verdict()
	maps.DeleteFunc(kept, func(name string, _ bool) bool { return also.covers(name) })
	return snapshot, c.saveIgnored(ctx, archive, kept)
}

// saveWithoutFiles lets the last commit stand in for a worktree that has been
// deleted, or it would come back with every file marked for deletion.
func (c Checkout) saveWithoutFiles(ctx context.Context, archive *safefs.Archive, snapshot *Snapshot) error {
	if snapshot.Base = snapshot.HostCommit(); snapshot.Base == "" {
		return nil
	}
	tree, err := c.Mirror.Tree(ctx, snapshot.Base)
	if err != nil {
		return err
	}
	for _, name := range tree.gitlinks() {
		err = errors.Join(err, archive.Note(sectionDeleted, name))
	}
	return err
}

// walkFiles walks the worktree while nothing else writes it.
func (c Checkout) walkFiles(ctx context.Context, visit func(safefs.Entry) error) error {
	return safefs.WalkUnlocking(ctx, c.Dir(), lessGitFile(visit))
}

// lessGitFile keeps foundry's own .git file from a walk of the worktree.
func lessGitFile(visit func(safefs.Entry) error) func(safefs.Entry) error {
	return func(entry safefs.Entry) error {
		if entry.Path == ".git" && !entry.Info.IsDir() {
			return nil
		}
		return visit(entry)
	}
}

func (c Checkout) saveIgnored(ctx context.Context, archive *safefs.Archive, kept map[string]bool) error {
	if len(kept) == 0 {
		return nil
	}
	return archive.AddTree(ctx, sectionFiles, c.Dir(), func(entry safefs.Entry) bool { return !kept[entry.Path] })
}

func (c Checkout) saveHostSide(ctx context.Context, archive *safefs.Archive, snapshot *Snapshot) (err error) {
	if snapshot.Host, err = c.hostTip(); err != nil {
		return err
	}
	if snapshot.Synced, err = c.workRef(c.ownRef(syncedRef)); err != nil {
		return err
	}
	if err := c.holdSaved(ctx, snapshot.Host, snapshot.Synced); err != nil {
		return err
	}
	// The branch may be about to go, and with it the only ref to the host's own commits.
	if snapshot.Host != "" && snapshot.Host != snapshot.Synced {
		if err := c.updateRefs(ctx, refUpdate{name: c.ownRef(replacedRef + snapshot.Host), to: snapshot.Host}); err != nil {
			return err
		}
	}
	at, err := safefs.Dir(c.AdminDir()).ReadFile("HEAD", largestRefFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if string(at) != "ref: "+c.hostRef()+"\n" {
		snapshot.HostHead = string(at)
	}
	// Nothing else holds the commits of a detached HEAD against the user's `git gc`.
	if id := strings.TrimSpace(snapshot.HostHead); isObjectID(id) {
		if err := c.updateRefs(ctx, refUpdate{name: c.ownRef(replacedRef + id), to: id}); err != nil {
			return err
		}
	}
	// These tie the directory to one name and place, and are made anew.
	return archive.AddTree(ctx, sectionAdmin, c.AdminDir(), func(entry safefs.Entry) bool {
		return slices.Contains([]string{"HEAD", "gitdir", "commondir", "locked"}, entry.Path) ||
			strings.HasPrefix(entry.Path, "foundry-") || strings.HasPrefix(entry.Path, "index.")
	})
}

// matches reports whether a file has just the content and mode of the commit's.
// A sparse file never does: hashing its holes could take hours, and the commit would bring them back filled.
func (e treeEntry) matches(ctx context.Context, entry safefs.Entry, umask fs.FileMode) (bool, error) {
	sum := sha1.New()
	if formatOf(e.id) == "sha256" {
		sum = sha256.New()
	}
	switch mode := entry.Info.Mode(); {
	case mode.Type() == fs.ModeSymlink && e.mode == modeSymlink:
		target, err := entry.Target()
		if err != nil {
			return false, err
		}
		fmt.Fprintf(sum, "blob %d\x00%s", len(target), target)
	case mode.IsRegular() && e.mode != modeSymlink && e.mode != modeGitlink && e.allows(mode, umask):
		f, err := entry.Open()
		if err != nil {
			return false, err
		}
		sparse, err := safefs.HasHoles(f, entry.Info.Size())
		if err == nil && !sparse {
			fmt.Fprintf(sum, "blob %d\x00", entry.Info.Size())
			_, err = io.Copy(sum, safefs.Interruptible(ctx, io.LimitReader(f, entry.Info.Size()+1)))
		}
		if err := errors.Join(err, f.Close()); err != nil || sparse {
			return false, err
		}
	default:
		return false, nil
	}
	return hex.EncodeToString(sum.Sum(nil)) == e.id, nil
}

func (e treeEntry) perm(umask fs.FileMode) fs.FileMode {
	if e.mode == modeExecutable {
		return 0o755 &^ umask
	}
	return 0o644 &^ umask
}

// allows takes a group's write bit for the umask's doing, not the user's.
func (e treeEntry) allows(mode, umask fs.FileMode) bool { return mode.Perm()&^0o020 == e.perm(umask) }
