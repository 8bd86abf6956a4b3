package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// GuestGit begins a script for a Guest. It defines `g` as the sandbox's git,
// with the hooks that the agent installed left out of foundry's own calls.
const GuestGit = `set -e
cd ` + GuestWorkspace + `
g() { git --git-dir=` + GuestGitDir + ` --work-tree=` + GuestWorkspace + ` -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 "$@"; }
`

// largestHostIndex holds more files than CheckTreeSize lets pass.
const largestHostIndex = 256 << 20

// send copies the host's commit into the sandbox, and moves its index and HEAD.
// The index goes first: if the ref then fails to move, carrying it again is harmless.
func (c Checkout) send(ctx context.Context, guest Guest, s SyncStatus) error {
	const script = GuestGit + `g index-pack --stdin >/dev/null
test "$(g rev-parse HEAD)" = "$1"
g read-tree -m -i "$1" "$2"
g update-ref -m "foundry: commit made on the host" HEAD "$2" "$1"`
	return git.Connect(
		func(pack io.Writer) error {
			revisions := strings.NewReader(s.Host + "\n^" + s.Sandbox + "\n")
			return c.Mirror.Work().Pipe(ctx, revisions, pack, "pack-objects", "--revs", "--local", "--stdout", "--quiet")
		},
		func(pack io.Reader) error { return guest(ctx, pack, nil, script, s.Sandbox, s.Host) })
}

// carryIndex applies the change between two commits to the host's index. It
// works on a copy, so that the user's git never sees a gitlink that isn't hidden.
func (c Checkout) carryIndex(ctx context.Context, from, to string) (err error) {
	index, draft := c.IndexFile(), c.IndexFile()+".foundry"
	if err := c.clearIndexDraft(draft); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.clearIndexDraft(draft)) }()
	if err := CopyIndex(index, draft); err != nil {
		return err
	}
	admin := safefs.Dir(c.HostGitDir())
	before, err := admin.ReadFile(filepath.Base(draft), largestHostIndex)
	if err != nil {
		return err
	}
	g := c.HostGit().WithEnv("GIT_INDEX_FILE=" + draft)
	if err := g.Run(ctx, "read-tree", "-m", "-i", from, to); err != nil {
		return err
	}
	if err := HideGitlinks(ctx, g); err != nil {
		return err
	}
	// A hard link takes git's own lock and fills it in one step.
	if err := admin.Link(filepath.Base(draft), "index.lock"); errors.Is(err, fs.ErrExist) {
		return errors.New("another git has it locked")
	} else if err != nil {
		return err
	}
	now, err := admin.ReadFile("index", largestHostIndex)
	if err == nil && !bytes.Equal(before, now) {
		err = errors.New("another git has just changed it")
	}
	if err != nil {
		return errors.Join(err, admin.Remove("index.lock"))
	}
	return admin.Rename("index.lock", admin, "index")
}

// clearIndexDraft removes what a killed carryIndex left. The index's lock is
// ours only if it is the draft under another name.
func (c Checkout) clearIndexDraft(draft string) error {
	dir, name, admin := safefs.Dir(filepath.Dir(draft)), filepath.Base(draft), safefs.Dir(c.HostGitDir())
	left, noDraft := dir.Lstat(name)
	lock, noLock := admin.Lstat("index.lock")
	if noDraft == nil && noLock == nil && os.SameFile(left, lock) {
		if err := admin.Remove("index.lock"); err != nil {
			return err
		}
	}
	return safefs.RemoveFiles(dir, name, name+".lock")
}

// CopyIndex keeps the index's time, by which git tells which entries to distrust.
func CopyIndex(from, to string) error {
	parent, name := safefs.ParentOf(to)
	return safefs.In(string(parent), func(root *safefs.Root) error { return CopyIndexInto(from, root, name) })
}

func CopyIndexInto(from string, to *safefs.Root, newName string) (err error) {
	parent, name := safefs.ParentOf(from)
	index, err := parent.Open(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, index.Close()) }()
	info, err := index.Stat()
	if err != nil {
		return err
	}
	if err := to.Write(newName, index, 0o644); err != nil {
		return err
	}
	return to.SetModTime(newName, info.ModTime())
}

// HideGitlinks marks every gitlink skip-worktree. Otherwise the user's own
// `git status` would enter the nested repository and obey its config.
func HideGitlinks(ctx context.Context, g git.Repo) error {
	out, err := g.Output(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	var names strings.Builder
	for _, line := range git.Fields(out) {
		if facts, name, _ := strings.Cut(line, "\t"); strings.HasPrefix(facts, git.ModeGitlink) && strings.HasSuffix(facts, " 0") {
			names.WriteString(name + "\x00")
		}
	}
	if names.Len() == 0 {
		return nil
	}
	return g.Pipe(ctx, strings.NewReader(names.String()), nil, "update-index", "--skip-worktree", "-z", "--stdin")
}

func (c Checkout) indexDraft() string { return c.IndexFile() + ".foundry" }

// AwaitIndex waits for the user's git, or their editor's, to let go of the host's index.
func (c Checkout) AwaitIndex(ctx context.Context) error {
	const patience = 2 * time.Second
	if err := c.clearIndexDraft(c.indexDraft()); err != nil {
		return err
	}
	for began := time.Now(); safefs.Dir(c.HostGitDir()).Exists("index.lock"); {
		if time.Since(began) > patience {
			return fmt.Errorf("another git holds %s.lock", c.IndexFile())
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// ReplaceIndex locks the host's index as git does, runs before, and then puts a copy of with in its place.
func (c Checkout) ReplaceIndex(ctx context.Context, with string, before func() error) (err error) {
	if err := c.AwaitIndex(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.clearIndexDraft(c.indexDraft())) }()
	if err := CopyIndex(with, c.indexDraft()); err != nil {
		return err
	}
	admin := safefs.Dir(c.HostGitDir())
	// As the draft under another name, the lock is known for foundry's after a kill.
	if err := admin.Link(filepath.Base(c.indexDraft()), "index.lock"); err != nil {
		return err
	}
	if err := before(); err != nil {
		return err
	}
	return admin.Rename("index.lock", admin, "index")
}
