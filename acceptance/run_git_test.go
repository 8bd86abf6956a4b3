//go:build acceptance

package acceptance

import (
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// newCloneWorld is a run world in a clone whose protected files differ on the branch origin/other.
func newCloneWorld(t *testing.T) *world {
	w := newRunWorld(t)
	w.must("sh", "-ec", `mkdir .vscode; echo a >.envrc; echo a >.vscode/a; echo '*.x text' >.gitattributes
		git add .; git commit -qm settings; git branch plain
		git checkout -qb other; echo b >.envrc; echo b >README.md; git rm -q .gitattributes; echo b >.mcp.json
		git add .; git commit -qm other; git checkout -q main; git clone -q . ../clone`)
	return w.in("home/clone")
}

func TestRunTracksBranches(t *testing.T) {
	onlyOnLinux(t, "the copy of git's config")
	w := newCloneWorld(t)
	w.asOrdinaryUser()
	tracking := func() string {
		return w.git("for-each-ref", "--format=%(refname:short)=%(upstream:short)", "refs/heads")
	}
	beside := w.start(w.command(w.bin, "run", "--", "sh", "-c",
		"git branch -q killed origin/other; echo ready; until [ -e go ]; do sleep 0.05; done; "+
			"echo planted >>.git/config || echo refused; exec sleep 600"))
	w.eventually("the other run", func() bool { return beside.stdout.String() != "" })

	r := w.runConfined(`git switch -q plain; git pull -q; git branch -q --no-track a; git branch -qu origin/feature a
		git branch -m a b; git branch -q --unset-upstream main`)
	w.equal("what the run said", r.stderr, "")
	w.equal("the upstreams", tracking(), "b=origin/feature\nkilled=\nmain=\nplain=origin/plain")
	w.wantExit(w.runConfined("git config core.fsmonitor planted; touch go"), 0, "core.fsmonitor was not kept")
	w.eventually("the other run's refusal", func() bool { return strings.Contains(beside.stdout.String(), "refused") })
	beside.signal(syscall.SIGKILL)
	beside.wait()

	w.wantExit(w.runConfined("git remote add second ../app", "--allow-write", ".git/config"), 0)
	w.contains("the upstreams", tracking(), "killed=origin/other")
	w.equal("the remotes", w.git("remote"), "origin\nsecond")
	w.lacks("the git directory", w.readFile("home/clone/.git/config")+w.must("ls", ".git"), "planted", "foundry")
}

func TestRunSaysWhenItCannotTrackABranch(t *testing.T) {
	onlyOnLinux(t, "bubblewrap")
	w := newCloneWorld(t)
	r := w.withoutCall(moveMount).runConfined("git switch plain; echo >>.git/config")
	w.wantExit(r, 2, "what a branch tracks", "Read-only")
	w.equal("the status", w.git("status", "--short", "--branch"), "## plain")
}

func TestRunOpensTheRepositoryOnRequest(t *testing.T) {
	w := newCloneWorld(t)
	w.git("worktree", "add", "-q", "../wt")
	for _, dir := range []string{"home/clone/src", "home/wt/src"} {
		sub := w.in(dir)
		sub.wantExit(sub.runConfined("true"), 0, "--repo")
		w.equal("what a second run says", sub.runConfined("true").stderr, "")
		sub.wantExit(sub.runConfined("echo more >>app.txt; git commit -qam more"), 128, "--repo")
		w.equal("the example's output", sub.run("sh", "-ec", w.example("run.md", "Git", "sh")).stderr, "")
		w.equal("the commit", sub.git("log", "-1", "--format=%s"), "Fix the build")
		sub.wantExit(sub.runConfined(`touch ../new
			for file in ../.envrc ../../app/new ../../clone/.git/config ../../clone/.git/hooks/pre-push; do
				if (echo x >>$file); then exit 9; fi
			done`, "--repo"), 0)
	}
	wt, outside := w.in("home/wt"), w.in(filepath.Dir(w.write("home/plain/file", "")))
	wt.wantExit(wt.runConfined("touch ../clone/other", "--repo"), 1)
	outside.wantExit(outside.runConfined("true", "--repo"), 2, "not in a git repository")
	w.git("init", "-q", w.path("home"))
	outside.wantExit(outside.runConfined("true", "--repo"), 126, "--allow-write")
}

func TestRunSaysHowToLeaveAHalfwayCheckout(t *testing.T) {
	onlyOnLinux(t, "the quarantine")
	w := newCloneWorld(t)
	// follow types the command that stands after some words of the warning.
	follow := func(r result, words, wantStatus string) {
		t.Helper()
		line := regexp.MustCompile(words + " `([^`]*)`").FindStringSubmatch(r.stderr)
		if line == nil {
			t.Fatalf("no advice after %q: %v", words, r)
		}
		w.must("sh", "-ec", line[1])
		w.equal("the status after "+line[1], w.git("status", "--short", "--branch"), wantStatus)
	}
	follow(w.runConfined("git merge origin/other"), "To go back, run", "## main...origin/main")
	w.git("branch", "--no-track", "other", "origin/other")
	follow(w.runConfined("git switch other"), "To go back, run", "## main...origin/main")
	r := w.runConfined("git switch other")
	w.wantExit(r, 0, ".envrc, .gitattributes", "counts the files in quarantine as deleted")
	follow(r, "moved;", "## other\n M .envrc\n?? .gitattributes")
	follow(r, "and run", "## other")

	r = w.runConfined("git switch -q main", "--allow-write", ".envrc", "--allow-write", ".mcp.json",
		"--allow-write", ".gitattributes")
	w.equal("the result with no guards", r.stderr+w.git("status", "--short", "--branch"), "## main...origin/main")
	w.wantExit(w.runConfined("echo >>.envrc", "--allow-write", ".env*"), 2)
	w.wantExit(w.runConfined("echo >>.envrc", "--allow-write", ".envrc", "--deny-write", ".envrc"), 2, "denied")
}

func TestRunLeavesClonesAndWorktreesWorking(t *testing.T) {
	onlyOnLinux(t, "the quarantine")
	w := newCloneWorld(t)
	w.equal("what a worktree causes", w.runConfined("git worktree add -q wt").stderr, "")
	w.wantExit(w.runConfined("git clone -q -b other ../app lib"), 0, "lib/.envrc", "foundry quarantine restore")
	for _, dir := range []string{"wt", "lib"} {
		w.equal("the status of "+dir, w.git("-C", dir, "status", "--short"), "")
	}
	w.git("-C", "lib", "pull", "--rebase")
	w.equal("the clone's settings", w.readFile("home/clone/lib/.envrc"), "absent")

	w.wantExit(w.released().runConfined("mkdir -p src/.idea; echo old >src/.idea/a"), 0, "quarantine")
	var paths []string
	for _, item := range decode[[]struct{ Path string }](w, w.foundry("quarantine", "--json")) {
		paths = append(paths, strings.TrimPrefix(item.Path, w.cwd+"/"))
	}
	w.contains("the list", strings.Join(paths, " ")+w.foundry("quarantine"), "lib/.envrc lib/.mcp.json", "src/.idea")
	w.write("home/clone/lib/.mcp.json", "mine")
	w.wantExit(w.try("quarantine", "restore", "lib", "src/.idea"), 1, "restored", ".mcp.json exists")
	w.equal("the files", w.must("cat", "lib/.envrc", "src/.idea/a", "lib/.mcp.json"), "b\nold\nmine")
	w.write("home/clone/lib/.envrc", "edited")
	w.contains("the clone's status", w.git("-C", "lib", "status", "--short"), ".envrc")
}
