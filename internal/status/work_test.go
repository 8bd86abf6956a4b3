package status

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/worktree"
	"foundry/worktree/push"
	"foundry/worktree/worktreetest"
)

var noError = worktreetest.NoError

// scene is a sandbox of the user's checkout, whose git runs on this machine.
type scene struct {
	worktreetest.Project
	inside worktreetest.Box
	box    *record.Sandbox
}

func newScene(t *testing.T, later ...string) scene {
	p := worktreetest.NewProject(t, "seq 20 >a", later...)
	inside := p.NewBox("box")
	stored := record.Record{ID: inside.ID, Name: "box", Source: p.Mirror.Source, Base: p.Base.Commit, Target: "main"}
	return scene{p, inside, &record.Sandbox{Record: stored, Host: &record.Host{Home: p.Mirror.Home}}}
}

// want syncs, and checks the work as `list` has it, for a sandbox whose git claims to be 7 commits ahead.
func (s scene) want(when, want string) {
	s.T.Helper()
	synced, err := s.inside.Sync(s.T.Context(), s.inside)
	noError(s.T, err)
	work, err := withPosition(s.T.Context(), s.box, &record.Work{Ahead: 7}, synced, new(sandbox.Branches))
	noError(s.T, err)
	got := fmt.Sprintf("%s +%d -%d", work.Target, work.Ahead, work.Behind)
	for word, is := range map[string]bool{" merged": work.Merged, " rebasing": work.Rebasing} {
		if is {
			got += word
		}
	}
	if got != want {
		s.T.Fatalf("%s, the work is %q, want %q", when, got, want)
	}
}

const commit = "\ngit add -A; git commit -qm change\n"

func TestWorkIsCountedAgainstTheUsersBranch(t *testing.T) {
	s := newScene(t)
	s.Sh("echo 1 >b" + commit)
	s.want("after main has moved", "main +0 -1")
	s.inside.Inside("git pull -q $1 main", s.Top)
	s.want("after following main", "main +0 -0")
	s.inside.Inside("echo own >c" + commit + "git update-ref refs/remotes/origin/main HEAD; git branch -f other")
	s.want("after a commit that the sandbox claims for main", "main +1 -0")
	s.inside.Inside("mkdir $GIT_DIR/rebase-merge")
	s.want("in a rebase", "main +1 -0 rebasing")
	s.inside.Inside("rmdir $GIT_DIR/rebase-merge")

	s.Sh("git pull -q $1", s.inside.Dir())
	s.want("after a fast-forward", "main +0 -0 merged")
	s.Sh("git reset -q --hard HEAD^; echo 2 >b" + commit)
	s.want("after that was undone", "main +1 -1")
	s.Sh("git cherry-pick ORIG_HEAD; echo later >c" + commit)
	s.want("after a squash and a later change", "main +1 -3 merged")
	s.inside.Inside("git pull -q --no-rebase -X theirs $1 main", s.Top)
	s.want("after merging its own squash", "main +2 -0 merged")
	s.inside.Inside("echo more >d" + commit)
	s.want("after a new commit", "main +3 -0")

	s.box.Target = "deleted"
	s.want("with a target that is gone", "main +3 -0")
	s.box.Target = ""
	s.want("in an older record", "main +3 -0")
}

func TestTheTargetIsTheNewestOfTheUsersBranchAndTheOrigins(t *testing.T) {
	s := newScene(t, "git clone -q . ../origin; git remote add origin ../origin; git fetch -q")
	origin := filepath.Join(s.Home, "origin")
	wantTarget := func(repo string) {
		t.Helper()
		target, err := sandbox.Target(t.Context(), s.box, true)
		noError(t, err)
		want := worktreetest.Shell(t, repo, "git rev-parse main")
		if s.inside.Inside("git cat-file -e $1", target.Commit); target.Commit != want {
			t.Fatalf("the target is %v, want the commit of %s", target, repo)
		}
	}
	worktreetest.Shell(t, origin, "echo teammate >b"+commit)
	s.want("before anybody has fetched", "main +0 -0")
	_, err := push.NewRemote(s.box.Checkout(), s.box.Source, git.Transfer{}).Refresh(t.Context())
	noError(t, err)
	s.inside.Inside("git pull -q $1 main; echo own >c"+commit, origin)
	s.want("after the sandbox has pulled through its gateway", "main +1 -0")
	wantTarget(origin)

	s.Sh("echo unpushed >d" + commit)
	wantTarget(s.Top)
	s.box.Target = "origin/main"
	wantTarget(origin)

	s.Sh("git checkout -qb elsewhere; git pull -q --no-rebase $1", s.inside.Dir())
	s.want("after a merge that foundry knows nothing of", "origin/main +1 -0")
	noError(t, s.Mirror.NoteMerge(t.Context(), worktree.UserBranch{Checkout: s.Top, Branch: "elsewhere"}))
	s.want("after a merge into another branch", "origin/main +1 -0 merged")

	// Neither a gap in a shallow checkout nor a broken checkout that was merged into may stop the sandbox's fetch.
	worktreetest.Shell(t, origin, "echo 2 >b"+commit+"echo 3 >b"+commit)
	s.Sh("git fetch -q --depth 1; mkdir ../broken; echo 'gitdir: ../gone' >../broken/.git")
	noError(t, s.Mirror.NoteMerge(t.Context(), worktree.UserBranch{Checkout: s.Home + "/broken", Branch: "main"}))
	_, err = sandbox.OfferedRefs(t.Context(), s.box)
	noError(t, err)
	wantTarget(origin)
}

func TestWhatCameBeforeTheBaseIsNotTheSandboxsWork(t *testing.T) {
	s := newScene(t, "git checkout -qb feature; echo earlier >b"+commit)
	s.Sh("git checkout -q main; echo teammate >c" + commit)
	s.inside.Inside("echo own >d"+commit+"git pull -q --no-rebase $1 main", s.Top)
	s.want("on an existing branch that has merged main", "main +2 -0")
	s.Sh("git pull -q --squash $1"+commit, s.inside.Dir())
	s.want("after a squash of the whole branch", "main +2 -1 merged")
	s.Sh("git checkout -q --orphan anew; git commit -qm anew; git branch -M main")
	s.want("after main was rewritten", "main +3 -1")
}

func TestASandboxCannotPushItsWorkOutOfItsReview(t *testing.T) {
	s := newScene(t, "git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q",
		"git checkout -qb topic; echo unpushed >b"+commit)
	s.box.Target = "topic"
	own := s.inside.Commit("echo own >c")
	result, err := record.Pusher(s.box, s.box.Source).Receive(t.Context(), push.Request{
		Updates: []push.Update{{Ref: git.Heads + "topic", New: own}}, Messages: io.Discard,
		Pack: strings.NewReader(s.inside.Inside("echo HEAD | git pack-objects -q --revs --stdout; echo")),
	})
	if noError(t, err); s.Sh("git fetch -q; git rev-parse --revs-only origin/topic") != own {
		t.Fatalf("the push was not made: %+v", result)
	}
	s.want("after it has created its target on the remote", "topic +1 -0")
	if target, err := sandbox.Target(t.Context(), s.box, true); err != nil || target.Commit != s.box.Base {
		t.Errorf("the target is %v, %v, want the user's own branch", target, err)
	}
	fork := &record.Sandbox{Record: s.box.Record, Host: s.box.Host}
	fork.Name = "fork"
	if merged, err := sandbox.IsMerged(t.Context(), fork, own); merged || err != nil {
		t.Errorf("that a fork's copy of the commit is merged is %t, %v", merged, err)
	}
	s.box.Target = ""
	s.want("in an older record", "topic +1 -0")
	s.box.Target = "topic"
	s.Sh("git merge -q origin/topic")
	s.want("after the user has taken the commit", "topic +0 -0 merged")
}
