//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

// updates is what `foundry update --json` prints.
type updates struct {
	Sandboxes []struct {
		failure
		Name, Result, Target, From, To, Checkpoint string
		Conflicts, Warnings                        []string
	}
}

// cloneWithOrigin makes the checkout "app", whose origin is the folder app.git, and returns a view that runs in it.
func (w *world) cloneWithOrigin() *world {
	checkout := w.in(w.repo("app"))
	checkout.must("sh", "-ec", "git clone -q --bare . ../app.git; git remote add origin ../app.git; git fetch -q")
	return checkout
}

func TestFetchAndPullBringTheLocalTargetAndNoMore(t *testing.T) {
	w := newWorld(t).cloneWithOrigin()
	w.git("branch", "maintenance")
	w.create(".", "--name", "box")
	secrets := w.must("sh", "-ec", commitFunc+`commit unpushed; git switch -qc private; commit private; git tag hidden
		git rev-parse HEAD; git switch -q main; echo stashed >README.md; git stash -q; git rev-parse stash`)

	w.equal("after a fetch", w.sh("box", "git fetch -q --prune; git log -1 --format=%s local/main; "+
		"git log -1 --format=%s origin/main; git log -1 --format=%s local/feature"), "unpushed\nfirst\nfeature")
	w.equal("the branches", w.sh("box", "git branch -r --list 'local/*' | xargs; git config remote.origin.fetch"),
		"local/feature local/main local/maintenance\n+refs/heads/*:refs/remotes/origin/*")
	w.sh("box", commitFunc+"commit own; git pull -q; test -e unpushed")
	// Once the origin is ahead of the checkout, that is what a pull brings.
	w.git("push", "-q", "origin", "main")
	pushFixture{w.in(w.dir), "box", w.path("app.git")}.commitAsColleague("main", "theirs")
	w.sh("box", "git pull -q --rebase; test -e theirs")
	w.contains("an update", w.foundry("update", "box"), "up to date")

	w.lacks("the origin's refs", w.sh("box", "git ls-remote"), "private", "hidden", "stash")
	for id := range strings.FieldsSeq(secrets) {
		w.wantExit(w.try("exec", "box", "--", "git", "fetch", "origin", id), 128, "not our ref")
		w.wantExit(w.try("exec", "box", "--", "git", "cat-file", "-e", id), 1)
	}
	w.equal("the upstream", w.sh("box", "git push -q; git rev-parse --abbrev-ref @{u}"), "origin/foundry/box")
}

func TestAnUpdateIsWholeSignedAndUndoable(t *testing.T) {
	w := newWorld(t).cloneWithOrigin()
	w.use(variant{tags: "faults"})
	w.configure("git: {sign: true}")
	w.must("sh", "-ec", `ssh-keygen -qt ed25519 -N '' -f ~/key; echo "me $(cat ~/key.pub)" >~/allowed
		git config gpg.format ssh; git config user.signingkey ~/key.pub; git lfs install --skip-repo
		git config --global gpg.ssh.allowedSignersFile ~/allowed; seq 9 >n; git add n; git commit -qm numbers`)
	box := w.create(".", "--name", "box", "--network", "none")
	const look = "git log --format=%s; git status --porcelain; cat n"
	before := w.sh("box", commitFunc+"commit own; echo staged >s; git add s; echo draft >draft; "+look)
	w.must("sh", "-ec", `git lfs track '*.dat'; echo large >a.dat; sed -i s/1/one/ n; git add .; git commit -qm moved
		mv ../app.git ../unreachable.git`)

	w.wantExit(w.with("CRASHPOINT", "interrupt:update.staged").try("update", "box"), interrupted)
	w.equal("after Ctrl-C", w.sh("box", look), before)

	// The agent edits a file that the update has just worked out anew.
	proceed := w.holdAt("update.staged", "update", "box")
	w.write(box.Worktree+"/n", "1\n2\n3\n4\n5\n6\n7\n8\nnine\n")
	w.wantExit(proceed(), 0, "Rebased box onto main", "can't be read", "foundry rewind box before-update-1")
	w.equal("the sandbox", w.sh("box", "git log --format=%s; git status --porcelain; grep '[a-z]' n; cat a.dat"),
		"own\nmoved\nnumbers\nfirst\n M n\nA  s\n?? draft\none\nnine\nlarge")
	w.equal("the host's worktree", w.git("-C", box.Worktree, "log", "-2", "--format=%s %G?"), "own G\nmoved N")

	w.foundry("rewind", "box", "before-update-1")
	w.equal("after a rewind", w.sh("box", look), strings.NewReplacer("A  s", " M n\nA  s", "9", "nine").Replace(before))

	w.wantExit(w.with("CRASHPOINT", "kill:rewind.files").try("update", "box", "--merge"), killed)
	w.equal("the agent", w.engine().state(box.Container), "paused")
	w.wantExit(w.try("exec", "box", "--", "git", "status", "--porcelain"), 0,
		"finished the interrupted update", " M n\nA  s\n?? draft\n")
	w.equal("the merge", w.git("-C", box.Worktree, "log", "-1", "--format=%s %G?"),
		"Merge branch 'main' into foundry/box G")
}

func TestAUserWhoIsNotRootUpdatesPastAnAmendAndASquash(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.runAsUser(4242)
	w = w.in(repo)
	w.must("sh", "-ec", "echo typo >README.md; git commit -qam second")
	w.create(".", "--name", "box")
	w.sh("box", "for n in one two; do echo $n >own; git add own; git commit -qm $n; done; git switch -q --detach")
	w.must("sh", "-ec", "echo amended >README.md; mkdir new; echo new >new/file; git add .; git commit -q --amend -C @")
	w.wantExit(w.try("update", "box"), 1, "on no branch")
	w.sh("box", "git switch -q -")
	w.wantExit(w.try("update", "box"), 0, "main has rewritten")

	w.foundry("merge", "box", "--squash", "-m", "squash")
	w.must("sh", "-ec", "echo three >own; git commit -qam three")
	w.sh("box", commitFunc+"echo more >>new/file; touch new/draft; commit later")
	w.foundry("stop", "box", "--grace", "0s")
	w.foundry("update", "box")

	box := w.status("box")
	w.equal("its status", box.Status, "stopped")
	const look = "git log --format=%s; git status --porcelain; cat README.md"
	w.equal("its work", w.in(box.Worktree).must("sh", "-ec", look),
		"later\nthree\nsquash\nsecond\nfirst\n M new/file\n?? new/draft\namended")

	w = w.in(w.dir)
	w.must("mv", "app", "moved")
	w.wantExit(w.try("update", "box"), 1, "app, which is gone")
}
