//go:build acceptance

package acceptance

import (
	"regexp"
	"strings"
	"testing"
)

// ownWork is what `diff` says of a sandbox's place beside its target.
type ownWork struct {
	Base, Target string
	MergeBase    string `json:"merge_base"`
	Files        []struct{ Path string }
}

func TestReviewCountsOnlyTheSandboxsOwnWork(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.remote(w.repo("app")), "--name", "box")
	teammate := w.in(w.path("teammate"))
	w.git("clone", "-q", w.path("remotes/owner/app.git"), w.path("teammate"))
	w.git("clone", "-q", w.path("remotes/owner/app.git"), w.path("mine"))
	wantRow := func(when, cells string) {
		t.Helper()
		if table := w.foundry("list"); !regexp.MustCompile(`(?m)^box .* ` + cells + ` `).MatchString(table) {
			t.Fatalf("%s, want %q in:\n%s", when, cells, table)
		}
	}
	wantFiles := func(want string, args ...string) ownWork {
		t.Helper()
		work := decode[ownWork](w, w.foundry(append([]string{"diff", "box", "--json"}, args...)...))
		var paths []string
		for _, file := range work.Files {
			paths = append(paths, file.Path)
		}
		w.equal("the changed files", strings.Join(paths, " "), want)
		return work
	}

	teammate.must("sh", "-ec", "echo 1 >theirs; git add .; git commit -qm theirs; git push -q")
	w.sh("box", "echo 1 >own; echo 1 >src/own; git add .; git commit -qm own; git fetch -q")
	wantRow("after a fetch", "1 +unpushed,behind")
	w.sh("box", "! git rebase -q --exec false origin/main")
	wantRow("in a rebase", "1 +rebasing,unpushed,behind")
	w.sh("box", "git rebase --continue; git update-ref refs/remotes/origin/main HEAD; echo 1 >draft")
	wantRow("after the rebase, with origin/main moved", "1 +dirty")
	work := wantFiles("draft own src/own")
	w.equal("the base", work.Base, box.Base)
	w.equal("the merge base", work.Target+" "+work.MergeBase, "main "+teammate.git("rev-parse", "HEAD"))
	wantFiles("draft src/own", "--", "src", "dr*")
	if commits := decode[[]struct{ Subject string }](w, w.foundry("log", "box", "--json")); len(commits) != 1 {
		t.Errorf("the log has %v", commits)
	}
	w.contains("the comparison", w.foundry("compare", "box", "--json"), `"commits": 1,`, `"files": 3,`)
	w.contains("a path outside", w.try("diff", "box", "--", "../x").stderr, "not a path in the repository")

	mine := w.in(w.path("mine"))
	mine.foundry("merge", "box", "--squash")
	w.equal("the squash in a clone that is behind", mine.git("diff", "--name-only", "HEAD^", "HEAD"), "own\nsrc/own")
	wantRow("after that squash", "1 +merged,dirty")
	mine.git("reset", "-q", "--hard", "HEAD^")
	wantRow("after it was undone", "1 +dirty")

	w.sh("box", "rm draft; git push -q origin HEAD")
	teammate.must("sh", "-ec", `git fetch -q; git merge -q --squash origin/foundry/box; git commit -qm 'Own (#1)'
		echo 2 >own; git commit -qam later; git push -q`)
	w.sh("box", "git fetch -q")
	wantRow("after the forge's squash", "1 +merged")
	w.sh("box", "git reset -q --hard origin/main")
	w.foundry("destroy", "box")
	w.foundry("restore", "box")
	w.sh("box", "git fetch -q")
	wantRow("after following main, and a restore", "0 +merged")
	wantFiles("")
	w.foundry("fork", "box", "--name", "copy")
	w.sh("copy", "git fetch -q")
	w.contains("its fork", w.foundry("diff", "copy", "--json"), `"merged": true`)
}
