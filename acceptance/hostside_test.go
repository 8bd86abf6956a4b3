//go:build acceptance

package acceptance

import (
	"os"
	"strings"
	"testing"
)

func TestRestoreOutlivesDeletedFolders(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "box")
	w.sh("box", "echo mine >README.md; git commit -qam mine; echo draft >draft")
	wantWork := func(when, status string) {
		w.foundry("restore", "box")
		w.equal("the sandbox "+when, w.sh("box", "git log --format=%s; git status --short"),
			strings.TrimSpace("mine\nfirst\n"+status))
		w.equal("the host's commit "+when, w.git("-C", box.Worktree, "log", "-1", "--format=%s"), "mine")
		w.equal("the host's status "+when, w.git("-C", box.Worktree, "status", "--short"), status)
	}

	check(t, os.RemoveAll(w.home.Path("repos")))
	w.equal("the status with no mirror", w.status("box").Status, "broken")
	w.contains("a worktree that can't be kept", w.try("destroy", "box", "--keep-worktree").stderr, "can't be kept")
	w.foundry("destroy", "box")
	wantWork("with the mirror deleted before the destroy", "?? draft")

	w.foundry("destroy", "box")
	check(t, os.RemoveAll(w.home.Path("repos")))
	wantWork("with the mirror deleted after the destroy", "?? draft")

	w.foundry("stop", "box")
	check(t, os.RemoveAll(w.home.Sandbox("box")))
	w.foundry("destroy", "box")
	wantWork("with the sandbox's folder deleted", "?? draft")

	w.git("-C", box.Worktree, "worktree", "remove", "--force", box.Worktree)
	w.foundry("destroy", "box")
	wantWork("with the worktree deleted", "")
}

func TestCleanupKeepsWhatTheUserDidOnTheHost(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "box")
	own := w.home.Worktree("own")
	w.in(box.Worktree).must("sh", "-ec",
		"git worktree add -q ../own; git switch -q --detach; git commit -q --allow-empty -m detached")
	w.sh("box", "git commit -q --allow-empty -m inside")

	refused := w.try("destroy", "box", "--keep-worktree", "--purge", "--json")
	w.equal("a purge that would lose the sandbox's commit", decode[failure](w, refused.stdout).Error.Code, "not_saved")

	w.foundry("destroy-all", "--yes")
	w.foundry("prune", "--yes")
	w.git("-C", own, "gc", "--quiet", "--prune=now")
	w.foundry("restore", "box")
	w.equal("the host's detached commit", w.git("-C", box.Worktree, "log", "-1", "--format=%s"), "detached")
	w.git("-C", box.Worktree, "worktree", "remove", own)
	w.git("-C", box.Worktree, "branch", "-D", "own")
}

func TestAClosedPipeEndsAWriterThatIgnoresSIGPIPE(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	w.equal("the first line", w.must("sh", "-c", `foundry exec box -- sh -c 'trap "" PIPE; yes' | head -1`), "y")
	w.eventually("the writer to end", func() bool {
		return w.sh("box", "cat /proc/[0-9]*/comm 2>/dev/null | grep -cx yes || true") == "0"
	})
}
