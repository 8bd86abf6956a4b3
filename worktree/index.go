package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/timing"
)

// Index is the index of the host's worktree. Foundry changes it in a draft, so that the user's git never sees a
// gitlink that isn't hidden, and takes git's own lock to put the draft in its place.
type Index struct {
	dir  safefs.Dir // the host's git directory
	repo git.Repo
}

const (
	indexDraft = "index.foundry"
	indexLock  = "index.lock"
	// largestIndex holds more files than git.CheckTreeSize lets pass.
	largestIndex = 256 << 20
)

// HostIndex returns the index of the host's worktree.
func (c Checkout) HostIndex() Index { return Index{safefs.Dir(c.HostGitDir()), c.HostGit()} }

// Path is the index file.
func (x Index) Path() string { return filepath.Join(string(x.dir), "index") }

// AwaitUnlocked waits for the user's git, or their editor's, to release the index.
func (x Index) AwaitUnlocked(ctx context.Context) error {
	const longestWait, interval = 2 * time.Second, 20 * time.Millisecond
	if err := x.clearDraft(); err != nil {
		return err
	}
	for began := time.Now(); x.dir.Exists(indexLock); {
		if time.Since(began) > longestWait {
			return fmt.Errorf("another git holds %s.lock", x.Path())
		}
		if err := timing.Sleep(ctx, interval); err != nil {
			return err
		}
	}
	return nil
}

// Replace locks the index, runs whileLocked, and then puts a copy of the file with in its place.
func (x Index) Replace(ctx context.Context, with string, whileLocked func() error) (err error) {
	if err := x.AwaitUnlocked(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.clearDraft()) }()
	if err := safefs.CopyFile(with, x.dir, indexDraft); err != nil {
		return err
	}
	return x.commitDraft(whileLocked)
}

// follow applies the change between two commits, and keeps what the user has staged.
func (x Index) follow(ctx context.Context, from, to string) (err error) {
	if err := x.clearDraft(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.clearDraft()) }()
	if err := safefs.CopyFile(x.Path(), x.dir, indexDraft); err != nil {
		return err
	}
	before, err := x.dir.ReadFile(indexDraft, largestIndex)
	if err != nil {
		return err
	}
	draft := x.repo.WithIndex(filepath.Join(string(x.dir), indexDraft))
	if err := ReadTree(ctx, draft, "-m", "-i", from, to); err != nil {
		return err
	}
	return x.commitDraft(func() error {
		now, err := x.dir.ReadFile("index", largestIndex)
		if err == nil && !bytes.Equal(before, now) {
			return errors.New("another git has just changed it")
		}
		return err
	})
}

// commitDraft makes the draft the index, unless whileLocked fails. The caller then clears the draft.
func (x Index) commitDraft(whileLocked func() error) error {
	// A hard link takes git's lock and fills it in one step, and shows after a kill that the lock is foundry's.
	if err := x.dir.Link(indexDraft, indexLock); errors.Is(err, fs.ErrExist) {
		return errors.New("another git has it locked")
	} else if err != nil {
		return err
	}
	if err := whileLocked(); err != nil {
		return err
	}
	return x.dir.Rename(indexLock, x.dir, "index")
}

// clearDraft removes the draft, and the lock if that is the draft under another name.
func (x Index) clearDraft() error {
	draft, noDraft := x.dir.Lstat(indexDraft)
	lock, noLock := x.dir.Lstat(indexLock)
	if noDraft == nil && noLock == nil && os.SameFile(draft, lock) {
		if err := x.dir.Remove(indexLock); err != nil {
			return err
		}
	}
	return x.dir.RemoveAll(indexDraft, indexDraft+".lock")
}

// ReadTree runs `git read-tree` on an index of the host's worktree, and then HideGitlinks, which that command undoes.
func ReadTree(ctx context.Context, g git.Repo, args ...string) error {
	if err := g.Run(ctx, append([]string{"read-tree"}, args...)...); err != nil {
		return err
	}
	return HideGitlinks(ctx, g)
}

// HideGitlinks marks every gitlink skip-worktree. Otherwise the user's own `git status` would enter the nested
// repository and obey its config.
func HideGitlinks(ctx context.Context, g git.Repo) error {
	out, err := g.Output(ctx, "ls-files", "--stage", "-z")
	var names bytes.Buffer
	for _, line := range git.Fields(out) {
		facts, name, _ := strings.Cut(line, "\t")
		if strings.HasPrefix(facts, git.ModeGitlink) && strings.HasSuffix(facts, " 0") {
			names.WriteString(name + "\x00")
		}
	}
	if err != nil || names.Len() == 0 {
		return err
	}
	return g.Pipe(ctx, &names, nil, "update-index", "--skip-worktree", "-z", "--stdin")
}
