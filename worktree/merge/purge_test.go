package merge

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"foundry/worktree/worktreetest"
)

func TestAPurgeLeavesOnlyWhatOthersUse(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	ctx, other, box := t.Context(), p.NewBox("other"), p.NewBox("box")
	const mostPacks = 24
	received := p.Mirror.WorkObjects() + "/pack/received-*.keep"
	kept := other.Commit("echo same >same")
	branched := box.Commit("echo branched >b")
	worktreetest.Shell(t, box.Dir(), "git branch mine")
	staged := box.Commit("echo staged >staged")
	worktreetest.Shell(t, other.Dir(), "git checkout -q "+staged+" -- staged")
	for i := range mostPacks {
		box.Commit(fmt.Sprintf("echo same >same; echo secret >secret; echo %d >b", i))
	}
	if packs, err := filepath.Glob(received); err != nil || len(packs) > mostPacks {
		t.Errorf("there are %d packs: %v", len(packs), err)
	}
	gone := strings.Fields(box.Inside("git rev-parse HEAD HEAD~ HEAD:secret HEAD:b " + staged))
	used := strings.Fields(box.Inside("git rev-parse HEAD:same HEAD:staged " + branched + " " + branched + ":b"))
	// The user's own housekeeping must not mix the packs with others.
	worktreetest.Shell(t, other.Dir(), "git gc -q")

	box.Destroy()
	noError(t, box.Refs().Drop(ctx))
	noError(t, box.DropObjects(ctx))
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
	worktreetest.Shell(t, other.Dir(), "git fsck --no-dangling; git commit -qm staged")

	worktreetest.Shell(t, other.Dir(), "git branch -qD mine")
	other.Destroy()
	noError(t, other.Refs().Drop(ctx))
	noError(t, other.DropObjects(ctx))
	if packs, err := filepath.Glob(received); err != nil || len(packs) > 0 || p.MirrorHas(branched) {
		t.Errorf("after the last purge there are the packs %q: %v", packs, err)
	}
}
