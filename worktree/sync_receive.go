package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"foundry/internal/safefs"
	"foundry/state"
)

// largestPack bounds one sync, so that a sandbox can't fill the disk twice over.
const largestPack int64 = 4 << 30

// packScript sends what the commit $1 adds to $2. --local leaves out what the
// sandbox borrows, which the host has too. With a bitmap, git could leave out
// more than checkSent expects.
const packScript = GuestGit + `{ echo "$1"; if g cat-file -e "$2" 2>/dev/null; then echo "^$2"; fi; } |
g -c ` + bigFiles + ` pack-objects --revs --local --stdout --quiet --delta-base-offset --no-use-bitmap-index`

// receive copies the sandbox's commit into work.git. Its pack stays in a
// quarantine until it has passed git's object checks and foundry's own.
func (c Checkout) receive(ctx context.Context, guest Guest, s Standing) error {
	return c.withQuarantine(ctx, func(quarantine string) error {
		if last, err := c.workRef(c.ownRef(receivedRef)); err != nil || last == s.Sandbox {
			return err
		}
		g, err := c.Mirror.withObjects(quarantine, string(c.Mirror.workObjects()))
		if err != nil {
			return err
		}
		limit := "--max-input-size=" + strconv.FormatInt(largestPack, 10)
		err = connect(
			func(pack io.Writer) error { return guest(ctx, nil, pack, packScript, s.Sandbox, s.synced) },
			func(pack io.Reader) error { return g.pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", limit) })
		if err != nil {
			return err
		}
		if id, err := g.commit(ctx, s.Sandbox); err != nil {
			return err
		} else if id != s.Sandbox {
			return errors.New("its HEAD is not a commit")
		}
		if err := c.Mirror.checkSent(ctx, quarantine, s.Sandbox, s.synced); err != nil {
			return err
		}
		if err := checkTreeSize(ctx, g, s.Sandbox); err != nil {
			return err
		}
		return c.accept(ctx, quarantine, s.Sandbox)
	})
}

// withQuarantine gives use a path that is free, and removes what is there afterwards.
func (c Checkout) withQuarantine(ctx context.Context, use func(dir string) error) error {
	lock, err := state.Acquire(ctx, c.Mirror.home.Lock("receive", c.ID), nil)
	if err != nil {
		return err
	}
	return errors.Join(c.Mirror.inScratch("incoming-"+c.ID, use), lock.Unlock())
}

// inScratch is withQuarantine for a caller that holds a lock which covers name.
func (m *Mirror) inScratch(name string, use func(dir string) error) error {
	dir := filepath.Join(string(m.workObjects()), name)
	if err := safefs.RemoveAll(dir); err != nil {
		return err
	}
	return errors.Join(use(dir), safefs.RemoveAll(dir))
}

func (m *Mirror) workObjects() safefs.Dir { return safefs.Dir(filepath.Join(m.WorkDir(), "objects")) }

// withObjects makes dir an object folder that borrows from lender, and returns a git that writes to it.
func (m *Mirror) withObjects(dir, lender string) (git, error) {
	err := safefs.Dir(filepath.Dir(dir)).WriteFile(filepath.Base(dir)+"/info/alternates", []byte(lender+"\n"), 0o644)
	return m.work().withEnv("GIT_OBJECT_DIRECTORY=" + dir), err
}

// checkSent makes sure that all which want adds to known lies in the packs of
// quarantine, or is the source's. Every sandbox's commits are in work.git, so
// that git finds an object there doesn't show whose it is.
func (m *Mirror) checkSent(ctx context.Context, quarantine, want string, known ...string) error {
	revisions := want + "\n"
	for _, revision := range known {
		if revision != "" {
			revisions += "^" + revision + "\n"
		}
	}
	needed, err := m.work().withEnv("GIT_OBJECT_DIRECTORY="+quarantine).
		ask(ctx, strings.NewReader(revisions), "rev-list", "--objects", "--no-object-names", "--stdin")
	if err != nil || needed == "" {
		return err
	}
	sent, err := m.withObjects(filepath.Join(quarantine, "sent"), m.ObjectsDir())
	if err != nil {
		return err
	}
	err = safefs.In(quarantine, func(root *safefs.Root) error { return root.Symlink("sent/pack", "../pack") })
	if err != nil {
		return err
	}
	found, err := sent.ask(ctx, strings.NewReader(needed+"\n"), "cat-file", "--buffer", "--batch-check=%(objectname)")
	if before, _, lacking := strings.Cut(found, " missing"); err == nil && lacking {
		id := before[strings.LastIndexByte(before, '\n')+1:]
		return fmt.Errorf("its work needs the object %.10s, which it did not send", id)
	}
	return err
}

// checkTreeSize refuses a commit whose files are too many to list. A few small
// trees that name each other can stand for billions, which no index would hold.
func checkTreeSize(ctx context.Context, g git, commit string) error {
	ctx, capped, release := capOutput(ctx, io.Discard, "ls-tree")
	defer release()
	if err := g.pipe(ctx, nil, capped, "ls-tree", "-r", "-t", "-z", "--full-tree", commit); err != nil {
		return fmt.Errorf("list the files of commit %.10s: %w", commit, err)
	}
	return nil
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
		if err := removeFiles(safefs.Dir(c.Mirror.WorkDir()), c.ownRef(receivedRef)+".lock"); err != nil {
			return err
		}
		return c.updateRefs(ctx, refUpdate{name: c.ownRef(receivedRef), to: commit})
	})
}
