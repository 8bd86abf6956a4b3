package worktree_test

import (
	"strings"
	"testing"

	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestACommitOfTheFilesPassesTheChecksOfAnyCommit(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 | tee a gone; echo ignored >.gitignore")
	ctx, box := t.Context(), p.NewBox("box")
	who := worktree.Identity{Name: "A", Email: "a"}
	wanted := worktree.FilesCommit{Parent: p.Base.Commit, Message: "-m", Author: who}
	wanted.Except = []string{"mounted", "ignored", "absent"}
	commit, err := box.CommitFiles(ctx, box, wanted)
	if worktreetest.NoError(t, err); commit != wanted.Parent {
		t.Errorf("with nothing changed it made the commit %s", commit)
	}

	const look = "git log --format='%an %s'; git status --porcelain"
	before := box.Inside("echo 2 | tee a new ignored >/dev/null; git add new; rm gone;" +
		"mkdir mounted; touch mounted/key;" + look)
	evil := box.Inside(`printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree`)
	for answer, want := range map[string]string{evil: "hasDotgit", "--all": "no id"} {
		liar := worktreetest.Lying{Box: box, Answers: map[string]string{"write-tree": answer}}
		_, err = box.CommitFiles(ctx, liar, wanted)
		worktreetest.WantFailure(t, err, want)
	}
	commit, err = box.CommitFiles(ctx, box, wanted)
	worktreetest.NoError(t, err)
	files, err := p.Mirror.Work().Output(ctx, "diff-tree", "--name-status", wanted.Parent, commit)
	if worktreetest.NoError(t, err); strings.Join(strings.Fields(files), " ") != "M a D gone A new" {
		t.Errorf("the commit changes %q", files)
	}
	if now := box.Inside(look + "; echo later >a"); now != before {
		t.Errorf("the sandbox went from %q to %q", before, now)
	}

	worktreetest.NoError(t, worktree.KeepCommit(ctx, box, wanted.Parent, commit))
	if now := box.Inside(look); now != "A -m\nt first\n M a\n?? mounted/" {
		t.Errorf("with the commit kept, the sandbox has %q", now)
	}
	worktreetest.WantFailure(t, worktree.KeepCommit(ctx, box, wanted.Parent, commit), "has just moved")
}
