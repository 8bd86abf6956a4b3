//go:build acceptance

package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// createWithCheckpoint makes a sandbox whose files a, b and c say "old" at the checkpoint "old", and "new" now.
func (w *world) createWithCheckpoint() sandbox {
	w.use(variant{tags: "faults"})
	box := w.create(w.repo("app"), "--name", "box")
	w.sh("box", "echo old | tee a b c; git add .; git commit -qm old")
	w.foundry("checkpoint", "box", "old")
	w.sh("box", "echo new | tee a b c extra; git add .; git commit -qm new")
	return box
}

// keptBranches prints the subject of each branch below kept/.
func (w *world) keptBranches() string {
	return w.git("--git-dir", w.glob("repos/*/work.git")[0], "for-each-ref", "--format=%(subject)", "refs/heads/kept/")
}

func TestTheNextCommandFinishesAKilledRewindAndKeepsEdits(t *testing.T) {
	w := newWorld(t)
	box := w.createWithCheckpoint()
	if r := w.with("CRASHPOINT", "kill:rewind.files").try("rewind", "box", "old"); r.code != killed {
		t.Fatal(r)
	}
	w.equal("the agent", w.engine().state(box.Container), "paused")
	w.in(box.Worktree).must("sh", "-ec", "echo mine >a; echo mine >added; echo staged >s; git add s; rm s")

	next := w.try("exec", "box", "--", "sh", "-c", "cat a b added; git log -1 --format=%s; git status --porcelain")

	w.equal("the sandbox", next.stdout, "mine\nold\nmine\nold\n M a\n?? added\n")
	w.contains("what it says", next.stderr, "rewind", "before-rewind-2", "kept/box-")
	kept := w.git("-C", box.Worktree, "for-each-ref", "--format=%(refname)", "refs/heads/kept/")
	w.equal("what was staged", w.git("-C", box.Worktree, "show", kept+":s"), "staged")
}

func TestARewindThatCannotFinishKeepsTheAgentPaused(t *testing.T) {
	w := newWorld(t)
	box := w.createWithCheckpoint()
	w.with("CRASHPOINT", "kill:rewind.files").try("rewind", "box", "old")
	lock := w.write(filepath.Join(w.glob("repos/*/work.git")[0], "worktrees/box/index.lock"), "")

	for _, args := range [][]string{{"exec", "box", "--", "true"}, {"start", "box"}, {"fork", "box"}} {
		if r := w.try(args...); r.code == 0 || !strings.Contains(r.stderr, "index.lock") {
			t.Errorf("want a refusal that names the cause: %s", r)
		}
	}
	w.equal("the agent", w.engine().state(box.Container), "paused")

	check(t, os.Remove(lock))
	w.equal("once it can finish", w.sh("box", "cat a; git status --porcelain"), "old")
}

func TestARewindThatCannotFinishCanBeLeftThroughTheTrash(t *testing.T) {
	w := newWorld(t)
	w.createWithCheckpoint()
	w.with("CRASHPOINT", "kill:rewind.files").try("rewind", "box", "old")
	check(t, os.RemoveAll(w.home.Path("sandboxes/box/scratch")))
	w.contains("the way out", w.try("start", "box").stderr, "foundry destroy box", "rewind box before-rewind-2")

	w.foundry("destroy", "box")
	w.foundry("restore", "box")
	w.foundry("rewind", "box", "before-rewind-2")

	w.equal("the work", w.sh("box", "cat a extra; git status --porcelain"), "new\nnew")
}

func TestAUserWhoIsNotRootRewindsClosedFolders(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.runAsUser(4242)
	w.create(repo, "--name", "box")
	const look = `stat -c '%a %n' fixed shut; chmod 700 shut; grep -r . fixed shut | sort; chmod 0 shut; ls`
	fill := func(word string) string {
		return w.sh("box", `mkdir -p fixed shut `+word+`; chmod 700 fixed shut; rm -f fixed/* shut/*
			echo `+word+` | tee fixed/file shut/file shut/`+word+` `+word+`/file >/dev/null
			chmod 555 fixed `+word+`; chmod 0 shut; `+look)
	}
	old := fill("old")
	w.foundry("checkpoint", "box", "old")
	present := fill("new")

	w.foundry("rewind", "box", "old")
	w.equal("rewound", w.sh("box", look), old)
	w.foundry("rewind", "box", "before-rewind-2")
	w.equal("undone", w.sh("box", look), present)
}

func TestRewindKeepsWhatTheHostDoesMeanwhile(t *testing.T) {
	w := newWorld(t)
	box := w.createWithCheckpoint()
	proceed := w.holdAt("rewind.saved", "rewind", "box", "old")
	w.in(box.Worktree).must("sh", "-ec", "echo mine | tee a extra added; git commit -qm mine a")

	r := proceed()

	if r.code != 0 {
		t.Fatal(r)
	}
	w.equal("the files", w.sh("box", "cat a b extra added; git log -1 --format=%s"), "mine\nold\nmine\nmine\nold")
	w.equal("the commit", w.keptBranches(), "mine")
	w.contains("what it says", r.stderr, "a, extra", "kept/box-")
}

func TestDestroyKeepsWhatTheHostDoesMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.use(variant{tags: "faults"})
	box := w.create(w.repo("app"), "--name", "box")
	during := func(step, script string) result {
		proceed := w.holdAt(step, "destroy", "box")
		w.in(box.Worktree).must("sh", "-ec", script)
		r := proceed()
		if r.code != 0 {
			t.Fatal(r)
		}
		return r
	}

	during("destroy.archived", "echo saved >a; git add a; git commit -qm saved; echo draft >b")
	w.wantNothingLeft()
	w.foundry("restore", "box")
	w.equal("what was done during the save", w.sh("box", "cat a b; git log -1 --format=%s"), "saved\ndraft\nsaved")

	w.contains("what it says", during("teardown.containers", "git commit -q --allow-empty -m late").stderr, "kept/box-")
	w.equal("a commit after the save", w.keptBranches(), "late")

	w.foundry("restore", "box")
	w.contains("what it says", during("teardown.containers", "echo later >b").stdout, "kept "+box.Worktree)
	kept := w.in(box.Worktree).must("sh", "-ec", "cat b; git status --porcelain")
	w.equal("an edit after the save", kept, "later\n?? b")
	check(t, os.RemoveAll(box.Worktree))
	w.foundry("prune", "--yes")
}
