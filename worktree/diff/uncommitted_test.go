package diff

import (
	"slices"
	"strings"
	"testing"

	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestADiffTakesOnlyATreeThatTheSandboxSentAndThatCanBeListed(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.NewBox("box")
	const small = `tree=$(printf '100644 blob %s\tnew\n' $(echo new | git hash-object -w --stdin) | git mktree); `
	const send = "echo $tree; echo $tree | git pack-objects --revs --stdout -q; echo"
	for _, c := range []struct{ gitDir, script, warning string }{
		{".", "git init -q --bare; " + small + send, ""},
		{".", "git init -q --bare; " + worktreetest.TreeBomb + "tree=$bomb; " + send, "more than the limit"},
		{".", "echo --all", "named no tree"},
		{p.Mirror.WorkDir(), small + "echo $tree; git pack-objects --stdout -q </dev/null; echo", "did not send"},
	} {
		tree, pack, _ := strings.Cut(worktreetest.Shell(t, t.TempDir(), `export GIT_DIR=$1; `+c.script, c.gitDir), "\n")
		guest := worktreetest.Lying{Box: box, Answers: map[string]string{"write-tree": tree, "pack-objects": pack}}
		review, err := ReviewWork(t.Context(), box.Checkout, guest, p.Base.Commit, p.Base.Commit, NoPatch)
		noError(t, err)
		warnings, files := strings.Join(review.Warnings, "\n"), len(review.Uncommitted.Files)
		if (files > 0) != (c.warning == "") || !strings.Contains(warnings, c.warning) {
			t.Errorf("want the warning %q, got %q and %d files", c.warning, warnings, files)
		}
	}
}

func TestAReviewShowsAllWorkAndChangesNothingInTheSandbox(t *testing.T) {
	p := newProject(t, "echo 1 | tee a b large-but-same; echo '*.o' >.gitignore")
	box := p.NewBox("box")
	tip := box.Commit("echo 2 >a")
	const describe = `cd $GIT_DIR; find . -type f -exec cksum {} + | sort`
	before := box.Inside(`rm b; echo new >new; truncate -s 300M large ignored.o
		(unset GIT_DIR GIT_WORK_TREE; git init -q clean; git init -q dirty; touch dirty/draft);` + describe)

	review, err := ReviewWork(t.Context(), box.Checkout, box, p.Base.Commit, tip, TextPatch)
	noError(t, err)
	changes := func(d Diff) (list []string) {
		for _, file := range d.Files {
			list = append(list, string(file.Status)+" "+file.Path)
		}
		return list
	}
	got := [][]string{changes(review.Committed), changes(review.Uncommitted), changes(review.Diff), review.Warnings}
	want := [][]string{{"modified a"}, {"deleted b", "added new"}, {"modified a", "deleted b", "added new"}, {
		"uncommitted changes to files past the limit of 256 MiB are left out: large",
		"uncommitted work inside dirty is left out; `git status` there, in the sandbox, shows it",
	}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
	if after := box.Inside(describe); after != before {
		t.Errorf("the git directory has changed from\n%s\nto\n%s", before, after)
	}
}

func TestOnlyTheNewFilesOfACrowdedFolderAreLeftOut(t *testing.T) {
	box := newProject(t, "mkdir many; echo 1 >many/old").NewBox("box")
	box.Inside("echo 2 | tee many/old many/new new")
	for _, c := range [][2]string{{".", "many/old"}, {"many", "many/old\nnew"}, {"", "many/new\nmany/old\nnew"}} {
		tree, err := writeTree(t.Context(), worktree.SandboxGit(box), nil, c[0])
		if noError(t, err); box.Inside("git diff --name-only HEAD $1", tree) != c[1] {
			t.Errorf("without the new files of %q, want %q", c[0], c[1])
		}
	}
}
