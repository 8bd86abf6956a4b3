package worktree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// GuestGit begins a script for a Guest. It defines `g` as the sandbox's git,
// with the hooks that the agent installed left out of foundry's own calls.
const GuestGit = `set -e
cd ` + GuestWorkspace + `
g() { git --git-dir=` + GuestGitDir + ` --work-tree=` + GuestWorkspace + ` -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 "$@"; }
`

// largestPack bounds one sync, so that a sandbox can't fill the disk twice over.
const largestPack int64 = 4 << 30

// receive copies the sandbox's commit into work.git, with git's object checks on.
func (c Checkout) receive(ctx context.Context, guest Guest, s Standing) error {
	if kept, err := c.workRef(c.ownRef(sandboxRef)); err != nil || kept == s.Sandbox {
		return err
	}
	// --local leaves out what the sandbox borrows, which the host has too.
	const script = GuestGit + `{ echo "$1"; if g cat-file -e "$2" 2>/dev/null; then echo "^$2"; fi; } |
g pack-objects --revs --local --stdout --quiet --delta-base-offset`
	err := connect(
		func(pack io.Writer) error { return guest(ctx, nil, pack, script, s.Sandbox, s.synced) },
		func(pack io.Reader) error {
			return c.Mirror.work().pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", "--max-input-size="+strconv.FormatInt(largestPack, 10))
		})
	if err != nil {
		return err
	}
	id, err := c.Mirror.work().commit(ctx, s.Sandbox)
	if err == nil && id != s.Sandbox {
		return errors.New("its HEAD is not a commit")
	}
	return err
}

// send copies the host's commit into the sandbox, and moves its index and HEAD.
// The index goes first: if the ref then fails to move, carrying it again is harmless.
func (c Checkout) send(ctx context.Context, guest Guest, s Standing) error {
	const script = GuestGit + `g index-pack --stdin >/dev/null
test "$(g rev-parse HEAD)" = "$1"
g read-tree -m -i "$1" "$2"
g update-ref -m "foundry: commit made on the host" HEAD "$2" "$1"`
	return connect(
		func(pack io.Writer) error {
			revisions := strings.NewReader(s.Host + "\n^" + s.Sandbox + "\n")
			return c.Mirror.work().pipe(ctx, revisions, pack, "pack-objects", "--revs", "--local", "--stdout", "--quiet")
		},
		func(pack io.Reader) error { return guest(ctx, pack, nil, script, s.Sandbox, s.Host) })
}

// carryIndex applies the change between two commits to the host's index. It
// works on a copy, so that the user's git never sees a gitlink that isn't hidden.
func (c Checkout) carryIndex(ctx context.Context, from, to string) (err error) {
	index, draft := c.index(), c.index()+".foundry"
	if err := c.clearIndexDraft(draft); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeIfPresent(draft)) }()
	if err := copyIndex(index, draft); err != nil {
		return err
	}
	before, err := os.ReadFile(draft)
	if err != nil {
		return err
	}
	g := c.host().withEnv("GIT_INDEX_FILE=" + draft)
	if err := g.run(ctx, "read-tree", "-m", "-i", from, to); err != nil {
		return err
	}
	if err := hideGitlinks(ctx, g); err != nil {
		return err
	}
	// A hard link takes git's own lock and fills it in one step.
	if err := os.Link(draft, index+".lock"); errors.Is(err, fs.ErrExist) {
		return errors.New("another git has it locked")
	} else if err != nil {
		return err
	}
	now, err := os.ReadFile(index)
	if err == nil && !bytes.Equal(before, now) {
		err = errors.New("another git has just changed it")
	}
	if err != nil {
		return errors.Join(err, os.Remove(index+".lock"))
	}
	return os.Rename(index+".lock", index)
}

// clearIndexDraft removes what a killed carryIndex left. The index's lock is
// ours only if it is the draft under another name.
func (c Checkout) clearIndexDraft(draft string) error {
	left, noDraft := os.Stat(draft)
	lock, noLock := os.Stat(c.index() + ".lock")
	if noDraft == nil && noLock == nil && os.SameFile(left, lock) {
		if err := os.Remove(c.index() + ".lock"); err != nil {
			return err
		}
	}
	return errors.Join(removeIfPresent(draft), removeIfPresent(draft+".lock"))
}
