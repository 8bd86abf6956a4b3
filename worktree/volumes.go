package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/state"
)

// Folders says where package fileops finds a checkout's files and the sandbox's git directory.
func Folders(c Checkout) (files, gitDir snapshot.Folder) {
	files, gitDir = snapshot.Folder{Path: c.Dir()}, snapshot.Folder{Path: c.SandboxGitDir()}
	if files.Guest, gitDir.Guest = GuestWorkspace, GuestGitDir; c.InVolumes() {
		files.Path, gitDir.Path = GuestWorkspace, GuestGitDir
	}
	return files, gitDir
}

// dropFolder leaves a new worktree only its branch and its git directory.
func dropFolder(c Checkout) error {
	gitDir := safefs.Dir(c.HostGitDir())
	return errors.Join(gitDir.WriteFile("locked", []byte("its files are in a volume\n"), 0o644),
		gitDir.WriteFile(pinFile, nil, 0o644), safefs.RemoveAll(c.Dir()))
}

// seenFile lies in the host's copy of the refs. Its time is when the look began that they are from.
const seenFile = "foundry-seen"

// HasCopyOfRefs reports whether Look has written the SandboxGitDir, whatever the checkout says of itself.
func HasCopyOfRefs(c Checkout) bool {
	_, err := safefs.Dir(c.SandboxGitDir()).Lstat(seenFile)
	return err == nil
}

// Look copies HEAD, the branches and the signs of a rebase or merge from a git directory in a volume to the
// SandboxGitDir, where the host reads them as it does a shared folder's. For shared folders it does nothing.
func Look(ctx context.Context, c Checkout, guest fileops.Guest) error {
	if !c.InVolumes() {
		return nil
	}
	began := time.Now()
	refs, err := fileops.ReadRefs.Do(ctx, guest, GuestGitDir)
	if err != nil {
		return err
	}
	return state.WithLock(ctx, c.Mirror.Home.Lock("refs", c.Name), nil, func() error {
		return safefs.In(c.SandboxGitDir(), func(copied *safefs.Root) error {
			last, missing := copied.Lstat(seenFile)
			if missing == nil && last.ModTime().After(began) && !last.ModTime().After(time.Now()) {
				return nil // A later look has overtaken this one.
			}
			for _, file := range filesOf(refs) {
				if err := file.write(copied); err != nil {
					return err
				}
			}
			return copied.SetModTime(seenFile, began)
		})
	})
}

// refsFile is a file of the host's copy of the refs. With nil content it is absent.
type refsFile struct {
	name    string
	content []byte
}

// filesOf keeps only what has the form of a ref, since all of it is the sandbox's word.
func filesOf(refs fileops.Refs) []refsFile {
	isBranch := func(ref string) bool {
		name, found := strings.CutPrefix(ref, git.Heads)
		return found && git.CheckBranch(name) == nil
	}
	packed := []byte{}
	for _, name := range slices.Sorted(maps.Keys(refs.Values)) {
		if id := refs.Values[name]; git.IsObjectID(id) && (name == "refs/stash" || isBranch(name)) {
			packed = fmt.Appendf(packed, "%s %s\n", id, name)
		}
	}
	files := []refsFile{{seenFile, []byte{}}, {"packed-refs", packed}}
	for _, sign := range git.OperationSigns() {
		if files = append(files, refsFile{name: sign.File}); slices.Contains(refs.Top, sign.File) {
			files[len(files)-1].content = []byte{}
		}
	}
	head, value := refsFile{name: "HEAD"}, refs.Values["HEAD"]
	if ref, symbolic := strings.CutPrefix(value, "ref: "); symbolic && isBranch(ref) || git.IsObjectID(value) {
		head.content = []byte(value + "\n")
	}
	return append(files, head)
}

// write changes the file in one step, and only if need be.
func (f refsFile) write(dir *safefs.Root) error {
	if f.content == nil {
		return safefs.IgnoreMissing(dir.Remove(f.name))
	}
	if old, err := dir.ReadFile(f.name, git.LargestPackedRefs); err == nil && bytes.Equal(old, f.content) {
		return nil
	}
	if err := dir.WriteFile("draft", f.content, 0o644); err != nil {
		return err
	}
	return dir.Rename("draft", dir, f.name)
}

// LastSynced returns the newest commit that the host has of a sandbox in volumes, and the last time at which that is
// known to have been the sandbox's own.
func LastSynced(c Checkout) (commit string, at time.Time, err error) {
	s, err := c.SyncStatus()
	if err != nil {
		return "", at, err
	}
	witness := filepath.Join(c.SandboxGitDir(), seenFile)
	if s.State != InSync {
		witness = filepath.Join(c.HostGitDir(), "logs", "HEAD")
		if ref := filepath.Join(c.Mirror.WorkDir(), c.Refs().own, syncedRef); safefs.Exists(ref) {
			witness = ref
		}
	}
	info, err := safefs.Lstat(witness)
	if err == nil {
		at = info.ModTime()
	}
	return cmp.Or(s.synced, s.Host), at, safefs.IgnoreMissing(err)
}
