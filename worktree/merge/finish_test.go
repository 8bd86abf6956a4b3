//go:build acceptance

package merge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"foundry/internal/fault"
	"foundry/worktree/worktreetest"
)

// everyFile is the checkout to the byte, with its git directory.
const everyFile = `find . -type f -exec cksum {} + | sort; find . | sort`

func TestADryRunForeseesTheMergeAndChangesNothing(t *testing.T) {
	const ahead = "touch own; git add own; git commit -qm own;"
	for _, c := range []struct {
		user    string
		request Request
		want    Kind
		code    fault.Code
	}{
		{":", Request{}, FastForward, ""},
		{ahead, Request{}, MergeCommit, ""},
		{ahead, Request{Squash: true}, Squashed, ""},
		{":", Request{BranchOnly: true}, Branched, ""},
		{"echo 2 | tee a b; git add .; git commit -qm same", Request{Squash: true}, UpToDate, ""},
		{"echo 3 >a; git commit -qam ours", Request{}, Conflicted, CodeConflict},
		{"echo 3 >a; git commit -qam ours; touch b", Request{}, "", CodeWouldOverwrite},
	} {
		p := newProject(t, "echo 1 >a")
		box := p.NewBox("box")
		box.Commit("echo 2 | tee a b")
		p.Sh(c.user)
		before, dry := p.Sh(everyFile), c.request
		dry.DryRun = true
		foreseen, err := mergeBox(box, dry)
		if foreseen.Result != c.want || (err == nil) != (c.code == "") || err != nil && fault.CodeOf(err) != c.code ||
			err != nil && !strings.Contains(err.Error(), "would have conflicts in a") {
			t.Errorf("after %s, the dry run ended as %q with %v", c.user, foreseen.Result, err)
		}
		wantOutput(p, everyFile, before)
		made, err := mergeBox(box, c.request)
		if made.Result != c.want || !slices.Equal(made.Conflicts, foreseen.Conflicts) {
			t.Errorf("after %s, the merge ended as %q with %v", c.user, made.Result, err)
		}
	}
}

func TestASquashLeavesOutTheCommitsOfOthers(t *testing.T) {
	p := newProject(t, "echo 0 >a")
	box := p.NewBox("box")
	theirs := box.Commit("echo theirs >theirs")
	bring := func(tip string, squash bool) (Result, error) {
		return Run(t.Context(), box.Checkout, Request{Dir: p.Top, Squash: squash}, []string{theirs}, tip, "work")
	}
	_, err := bring(theirs, true)
	wantFailure(t, err, "no commits of its own")
	for i, work := range []string{"echo 1 >a", "echo 2 >b"} {
		merged, err := bring(box.Commit(work), true)
		if noError(t, err); len(merged.Commits) != 1 || len(merged.Files) != 1 ||
			i == 0 && !strings.Contains(fmt.Sprint(merged.Warnings), "leaves out") {
			t.Errorf("the squash reports %+v", merged)
		}
	}
	wantOutput(p, "git ls-files; cat a b", "a\nb\n1\n2")
	_, err = bring(box.Commit(":"), false)
	noError(t, err)
	wantOutput(p, "cat a b theirs", "1\n2\ntheirs")
}

func TestMergeBringsLFSContent(t *testing.T) {
	p := newProject(t, "git lfs install --skip-repo; git lfs track '*.bin'; echo old | tee old.bin moved.bin")
	box := lfsBox(p)
	box.Commit("echo new >old.bin; echo absent >absent.bin; echo good >new.bin; chmod +x new.bin; mv moved.bin to.bin")
	box.Commit("git show HEAD:old.bin >pointer.txt")
	const object = `object() { id=$(echo $1 | sha256sum | cut -c-64); find $GIT_DIR/lfs/objects -name $id; };`
	stored := box.Inside(object + "rm $(object absent); object good")

	for _, spoil := range []string{`echo evil >"$1"`, `rm "$1"; echo good >../secret; ln -s "$PWD/../secret" "$1"`} {
		p.Sh(spoil, stored)
		for _, request := range []Request{{DryRun: true}, {}} {
			_, err := mergeBox(box, request)
			wantFailure(t, err, "read the Git LFS object")
		}
		wantOutput(p, "git status --porcelain; cat old.bin; grep -rl -e evil -e good .git/lfs || :", "old")
	}
	p.Sh(`rm "$1"; echo good >"$1"; touch own; git add own; git commit -qm own`, stored)
	merged := wantMerge(box, Request{}, MergeCommit)
	if !strings.HasSuffix(strings.Join(merged.Warnings, "|"), "not at hand: absent.bin") {
		t.Errorf("the warnings are %q", merged.Warnings)
	}
	wantOutput(p, `git diff-files --name-only; git status --porcelain; cat old.bin new.bin to.bin; test -x new.bin
		grep -l ^oid absent.bin pointer.txt`, "new\ngood\nold\nabsent.bin\npointer.txt")

	p.Sh("git reset -q --hard HEAD~; git lfs uninstall --skip-repo; git show HEAD:old.bin >old.bin; git add old.bin" +
		"; git show HEAD:moved.bin >moved.bin; git add moved.bin")
	if merged := wantMerge(box, Request{}, MergeCommit); !strings.Contains(fmt.Sprint(merged.Warnings), "doesn't use") {
		t.Errorf("without git-lfs the warnings are %q", merged.Warnings)
	}
	wantOutput(p, "git status --porcelain; grep -c ^oid new.bin", "1")
}

func TestPointersToOneObjectEachCountTowardsTheLimit(t *testing.T) {
	p := newProject(t, "git lfs install --skip-repo; git lfs track '*.bin'; echo old >old.bin")
	box := lfsBox(p)
	box.Commit("for i in $(seq 17); do cp old.bin $i.bin; done")
	p.Sh("find .git/lfs/objects -type f -exec chmod u+w {} + -exec dd if=/dev/null of={} bs=1024 seek=1048576 ';'")
	_, err := mergeBox(box, Request{})
	wantFailure(t, err, "over the limit of 16 GiB")
	wantOutput(p, "ls", "old.bin")
}

func TestARefusalLeavesTheUsersOwnMergeAlone(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.NewBox("box")
	box.Commit("touch b")
	p.Sh(`git branch side; echo 2 >a; git commit -qam 2; git checkout -q side; echo 3 >a; git commit -qam 3
		git merge - || git rev-parse --verify AUTO_MERGE`)
	before := p.Sh(everyFile)
	_, err := mergeBox(box, Request{DryRun: true})
	wantFailure(t, err, "a merge is under way")
	wantOutput(p, everyFile, before)
}

// lfsBox makes a sandbox that has pointers in place of the base's content.
func lfsBox(p worktreetest.Project) worktreetest.Box {
	p.T.Setenv("GIT_LFS_SKIP_SMUDGE", "1")
	defer p.T.Setenv("GIT_LFS_SKIP_SMUDGE", "")
	return p.NewBox("box")
}
