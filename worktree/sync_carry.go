package worktree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"foundry/internal/safefs"
)

// GuestGit begins a script for a Guest. It defines `g` as the sandbox's git,
// with the hooks that the agent installed left out of foundry's own calls.
const GuestGit = `set -e
cd ` + GuestWorkspace + `
g() { git --git-dir=` + GuestGitDir + ` --work-tree=` + GuestWorkspace + ` -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 "$@"; }
`

// largestHostIndex holds more files than checkTreeSize lets pass.
const largestHostIndex = 256 << 20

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
	defer func() { err = errors.Join(err, c.clearIndexDraft(draft)) }()
	if err := copyIndex(index, draft); err != nil {
		return err
	}
	admin := safefs.Dir(c.AdminDir())
	before, err := admin.ReadFile(filepath.Base(draft), largestHostIndex)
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
	dir, name, admin := safefs.Dir(filepath.Dir(draft)), filepath.Base(draft), safefs.Dir(c.AdminDir())
	left, noDraft := dir.Lstat(name)
	lock, noLock := admin.Lstat("index.lock")
	if noDraft == nil && noLock == nil && os.SameFile(left, lock) {
		if err := admin.Remove("index.lock"); err != nil {
			return err
		}
	}
	return removeFiles(dir, name, name+".lock")
}
