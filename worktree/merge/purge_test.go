package merge

import (
	"fmt"
	"strings"
	"testing"

	"foundry/internal/files"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestAPurgeLeavesOnlyWhatOthersUse(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 >a")
	ctx, other, box := t.Context(), p.NewBox("other"), p.NewBox("box")
	kept := other.CommitWork("echo same >same")
	branched := box.CommitWork("echo branched >b")
	worktreetest.ShellIn(t, box.Dir(), "git branch mine")
	staged := box.CommitWork("echo staged >staged")
	worktreetest.ShellIn(t, other.Dir(), "git checkout -q "+staged+" -- staged")
	for i := range worktree.MostReceivedPacks {
		box.CommitWork(fmt.Sprintf("echo same >same; echo secret >secret; echo %d >b", i))
	}
	if packs, err := p.Cloned.ReceivedPacks(); err != nil || len(packs) > worktree.MostReceivedPacks {
		t.Errorf("there are %d packs: %v", len(packs), err)
	}
	gone := strings.Fields(box.Inside("git rev-parse HEAD HEAD~ HEAD:secret HEAD:b " + staged))
	used := strings.Fields(box.Inside("git rev-parse HEAD:same HEAD:staged " + branched + " " + branched + ":b"))
	// The user's own housekeeping must not mix the packs with others.
	worktreetest.ShellIn(t, other.Dir(), "git gc -q")

	worktreetest.NoError(t, files.Remove(ctx, box.Checkout, nil))
	worktreetest.NoError(t, box.DropRefs(ctx))
	worktreetest.NoError(t, box.DropObjects(ctx))
	for _, id := range gone {
		if p.MirrorHas(id) {
			t.Errorf("%s has outlived the purge", id)
		}
	}
	for _, id := range append(used, kept) {
		if !p.MirrorHas(id) {
			t.Errorf("%s is lost", id)
		}
	}
	worktreetest.ShellIn(t, other.Dir(), "git fsck --no-dangling; git commit -qm staged")

	worktreetest.ShellIn(t, other.Dir(), "git branch -qD mine")
	worktreetest.NoError(t, files.Remove(ctx, other.Checkout, nil))
	worktreetest.NoError(t, other.DropRefs(ctx))
	worktreetest.NoError(t, other.DropObjects(ctx))
	if packs, err := p.Cloned.ReceivedPacks(); err != nil || len(packs) > 0 || p.MirrorHas(branched) {
		t.Errorf("after the last purge there are the packs %q: %v", packs, err)
	}
}
