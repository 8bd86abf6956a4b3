//go:build acceptance

package acceptance

import "testing"

// Commands inside go straight to the engine, since foundry's own would sync by themselves.
func TestLiveSync(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "work", "--name", "box")
	inside := func(script string) string {
		t.Helper()
		return w.engine().sh(box.Container, "set -e; cd /workspace; "+commitFunc+script)
	}
	host := func(script string) string {
		t.Helper()
		return w.in(box.Worktree).must("sh", "-ec", commitFunc+script)
	}
	// follows has one side move, and waits for the other to show the same commit and the same changes.
	follows := func(mover, other func(string) string, script, changes string) {
		t.Helper()
		const files = "find . -name .git -prune -o -type f -printf '%p %T@\\n' | sort"
		commit := mover("{ " + script + "\n} >/dev/null; git rev-parse HEAD")
		before := host(files)
		w.eventually("the other side to follow "+script, func() bool { return other("git rev-parse HEAD") == commit })
		w.equal("changes after "+script, other("git status --porcelain"), changes)
		w.equal("files after "+script, host(files), before)
	}
	type standing struct {
		Sync struct{ State, Reason string }
	}
	state := func() string {
		s := decode[standing](w, w.foundry("status", "box", "--json")).Sync
		return s.State + " " + s.Reason
	}

	follows(inside, host, "commit a.txt", "")
	follows(host, inside, "commit b.txt", "")
	replaced := host("git rev-parse HEAD")
	follows(inside, host, "echo more >>a.txt; git commit -qa --amend -m amended", "")
	w.equal("the replaced tip", host("git rev-parse refs/foundry/"+box.ID+"/replaced/"+replaced), replaced)
	follows(host, inside, "git rm -q a.txt; git commit -q --amend -m 'amended on the host'", "")
	follows(inside, host, "git rebase -q origin/feature", "")
	follows(host, inside, "git rebase -q --onto origin/main origin/feature", "")
	follows(inside, host, "git switch -q feature", "")
	follows(host, inside, "commit on-feature.txt", "")
	w.equal("the branch that took the host's commit",
		inside("git log -1 --format=%s feature; git branch --show-current"), "on-feature.txt\nfeature")
	follows(inside, host, "git switch -q --detach main; commit detached.txt", "")
	follows(inside, host, "git switch -q work; git reset -q HEAD~; git restore a.txt", "?? b.txt")

	t.Log("what one side has staged stays staged, and out of the other's commit")
	host("git add b.txt")
	follows(inside, host, "commit c.txt", "A  b.txt")
	follows(host, inside, "git commit -qm b", "")
	w.equal("the tree", inside("git ls-tree --name-only HEAD | xargs"), "README.md a.txt b.txt c.txt src")

	t.Log("both sides move while a rebase makes the sync wait")
	diverge := func(name string) {
		t.Helper()
		inside("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD")
		theirs := host("commit host-" + name + "; git rev-parse HEAD")
		w.contains("the state", state(), "waiting a rebase")
		ours := inside("commit box-" + name + "; git rebase --continue >&2; git rev-parse HEAD")
		w.contains("the state", state(), "diverged", "refs/foundry/"+box.ID+"/sandbox")
		w.equal("the host's commits", host("git rev-parse HEAD refs/foundry/"+box.ID+"/sandbox"), theirs+"\n"+ours)
		w.equal("the sandbox's commit", inside("git rev-parse HEAD"), ours)
	}
	diverge("1")
	follows(host, inside,
		"git reset -q refs/foundry/"+box.ID+"/sandbox; git add host-1; git commit -q -C ORIG_HEAD", "")
	diverge("2")
	inside("git reset -q HEAD~")
	follows(host, inside, ":", "?? box-2")
	follows(inside, host, "git add box-2; git commit -qm again", "")
	w.contains("the tree", host("git ls-tree --name-only HEAD | xargs"), "box-1 box-2", "host-1 host-2")
	w.equal("the state", state(), "in_sync ")
}
