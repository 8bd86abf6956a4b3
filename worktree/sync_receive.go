package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// packScript sends what the commit $1 adds to $2. --local leaves out what the
// sandbox borrows, which the host has too. With a bitmap, git could leave out
// more than CheckSent expects.
const packScript = GuestGit + `{ echo "$1"; if g cat-file -e "$2" 2>/dev/null; then echo "^$2"; fi; } |
g -c ` + git.BigFiles + ` pack-objects --revs --local --stdout --quiet --delta-base-offset --no-use-bitmap-index`

// receive copies the sandbox's commit into work.git. Its pack stays in a
// quarantine until it has passed git's object checks and foundry's own.
func (c Checkout) receive(ctx context.Context, guest Guest, s SyncStatus) error {
	return c.withQuarantine(ctx, func(quarantine string) error {
		if last, err := c.WorkRef(c.OwnRef(receivedRef)); err != nil || last == s.Sandbox {
			return err
		}
		g, err := c.Mirror.WithObjects(quarantine, string(c.Mirror.WorkObjects()))
		if err != nil {
			return err
		}
		limit := "--max-input-size=" + strconv.FormatInt(git.LargestPack, 10)
		err = git.Connect(
			func(pack io.Writer) error { return guest(ctx, nil, pack, packScript, s.Sandbox, s.synced) },
			func(pack io.Reader) error { return g.Pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", limit) })
		if err != nil {
			return err
		}
		if id, err := g.Commit(ctx, s.Sandbox); err != nil {
			return err
		} else if id != s.Sandbox {
			return errors.New("its HEAD is not a commit")
		}
		if err := c.Mirror.CheckSent(ctx, quarantine, s.Sandbox, s.synced); err != nil {
			return err
		}
		if err := git.CheckTreeSize(ctx, g, s.Sandbox); err != nil {
			return err
		}
		return c.accept(ctx, quarantine, s.Sandbox)
	})
}

// withQuarantine gives use a path that is free, and removes what is there afterwards.
func (c Checkout) withQuarantine(ctx context.Context, use func(dir string) error) error {
	lock, err := state.Acquire(ctx, c.Mirror.Home.Lock("receive", c.ID), nil)
	if err != nil {
		return err
	}
	return errors.Join(c.Mirror.inScratch("incoming-"+c.ID, use), lock.Unlock())
}

// inScratch is withQuarantine for a caller that holds a lock which covers name.
func (m *Mirror) inScratch(name string, use func(dir string) error) error {
	dir := filepath.Join(string(m.WorkObjects()), name)
	if err := safefs.RemoveAll(dir); err != nil {
		return err
	}
	return errors.Join(use(dir), safefs.RemoveAll(dir))
}

func (m *Mirror) WorkObjects() safefs.Dir { return safefs.Dir(filepath.Join(m.WorkDir(), "objects")) }

// WithObjects makes dir an object folder that borrows from lender, and returns a git that writes to it.
func (m *Mirror) WithObjects(dir, lender string) (git.Repo, error) {
	err := safefs.Dir(filepath.Dir(dir)).WriteFile(filepath.Base(dir)+"/info/alternates", []byte(lender+"\n"), 0o644)
	return m.Work().WithEnv("GIT_OBJECT_DIRECTORY=" + dir), err
}

// CheckSent makes sure that all which want adds to known lies in the packs of
// quarantine, or is the source's. Every sandbox's commits are in work.git, so
// that git finds an object there doesn't show whose it is.
func (m *Mirror) CheckSent(ctx context.Context, quarantine, want string, known ...string) error {
	revisions := want + "\n"
	for _, revision := range known {
		if revision != "" {
			revisions += "^" + revision + "\n"
		}
	}
	needed, err := m.Work().WithEnv("GIT_OBJECT_DIRECTORY="+quarantine).
		Ask(ctx, strings.NewReader(revisions), "rev-list", "--objects", "--no-object-names", "--stdin")
	if err != nil || needed == "" {
		return err
	}
	sent, err := m.WithObjects(filepath.Join(quarantine, "sent"), m.ObjectsDir())
	if err != nil {
		return err
	}
	err = safefs.In(quarantine, func(root *safefs.Root) error { return root.Symlink("sent/pack", "../pack") })
	if err != nil {
		return err
	}
	found, err := sent.Ask(ctx, strings.NewReader(needed+"\n"), "cat-file", "--buffer", "--batch-check=%(objectname)")
	if before, _, lacking := strings.Cut(found, " missing"); err == nil && lacking {
		id := before[strings.LastIndexByte(before, '\n')+1:]
		return fmt.Errorf("its work needs the object %.10s, which it did not send", id)
	}
	return err
}

// accept moves a quarantine's pack to work.git, and holds its commit against DropObjects.
func (c Checkout) accept(ctx context.Context, quarantine, commit string) error {
	return c.Mirror.lockPacks(ctx, func() error {
		if err := c.Mirror.joinReceived(ctx); err != nil {
			return err
		}
		if _, err := c.Mirror.adoptPacks(quarantine); err != nil {
			return err
		}
		// Only a holder of the lock writes this ref, so a lock file is a killed git's.
		if err := safefs.RemoveFiles(safefs.Dir(c.Mirror.WorkDir()), c.OwnRef(receivedRef)+".lock"); err != nil {
			return err
		}
		return c.UpdateRefs(ctx, RefUpdate{Name: c.OwnRef(receivedRef), To: commit})
	})
}
