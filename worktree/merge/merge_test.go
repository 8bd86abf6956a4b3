//go:build acceptance

package merge

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/fault"
	"foundry/worktree/worktreetest"
)

func mergeBox(b worktreetest.Box, request Request) (Result, error) {
	tip, err := b.HostCommit()
	noError(b.Project.T, err)
	if request.Private = "private.yaml"; request.Dir == "" {
		request.Dir = b.Project.Top
	}
	return Run(b.Project.T.Context(), b.Checkout, request, []string{b.Project.Base.Commit}, tip, "work")
}

func wantMerge(b worktreetest.Box, request Request, want Kind) Result {
	b.Project.T.Helper()
	merged, err := mergeBox(b, request)
	if merged.Result != want || (err != nil) != (want == Conflicted) {
		b.Project.T.Fatalf("the merge ended as %q with %v, want %q", merged.Result, err, want)
	}
	return merged
}

func wantOutput(p worktreetest.Project, script, want string) {
	p.T.Helper()
	if got := p.Sh(script); got != want {
		p.T.Errorf("%s:\ngot  %q\nwant %q", script, got, want)
	}
}

// describeCheckout is all that a merge may change, less the ids of commits.
const describeCheckout = `git diff-files --name-only; git log --format='%T %s' --topo-order; git ls-files --stage -v
	git status --porcelain; cat "$(git rev-parse --git-path MERGE_HEAD)" 2>/dev/null || :
	find . -name .git -prune -o -print -type f -exec cat {} \; -perm -100 -print | sort
	find "$(git rev-parse --git-dir)" -name '*.lock' -o -name '*foundry*'`

// randomEdits adds, changes, deletes and renames a few files, and swaps files, folders and symlinks.
func randomEdits(random *rand.Rand, side string) string {
	names := []string{"a", "b", "d", "d/x", "d/y", "e/f/z", "new", "new/sub"}
	script := `clear() {
		for p in ${1%%/*} $1; do [ -d $p ] && [ ! -L $p ] && [ $p != $1 ] || rm -rf $p; done
		mkdir -p $(dirname $1)
	};`
	for range 1 + random.IntN(3) {
		name, other := names[random.IntN(len(names))], names[random.IntN(len(names))]
		script += fmt.Sprintf([]string{
			"clear %[1]s; echo %[3]s %[1]s >%[1]s",
			"[ ! -f %[1]s ] || [ -L %[1]s ] || echo %[3]s >>%[1]s",
			"[ ! -f %[1]s ] || [ -L %[1]s ] || chmod +x %[1]s",
			"[ ! -e %[1]s ] || rm -r %[1]s",
			"clear %[1]s; ln -s /nowhere/%[2]s %[1]s",
			"[ ! -f %[1]s ] || mv %[1]s moved-%[3]s",
		}[random.IntN(6)]+"\n", name, other, side)
	}
	return script + "git add -A; git clean -qfd\n"
}

func TestMergeAgreesWithGit(t *testing.T) {
	p := newProject(t, `mkdir -p d e/f; for f in a b d/x d/y e/f/z; do seq -f "$f %g" 9 >$f; done`)
	results := map[Kind]int{}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		theirs, ours := randomEdits(random, "theirs"), randomEdits(random, "ours")
		box := p.NewBox(fmt.Sprint("box", seed))
		tip := box.Commit(theirs)
		p.Sh("git reset -q --hard " + p.Base.Commit + "; git clean -qfd")
		if seed%4 > 0 {
			p.Sh(ours + "git add -A; git commit -q --allow-empty -m ours")
		}
		p.Sh("rm -rf ../oracle; cp -a . ../oracle")
		oracle := filepath.Join(p.Top, "../oracle")
		merged, err := mergeBox(box, Request{Message: "merged"})
		results[merged.Result]++
		clean := worktreetest.Shell(t, oracle, fmt.Sprintf(`git status -s >/dev/null; git fetch -q %q %s
			git -c merge.directoryRenames=false merge -q -m merged %[2]s >&2 && echo yes || echo no`,
			p.Mirror.WorkDir(), tip))
		switch {
		case clean == "yes":
			noError(t, err)
			wantOutput(p, describeCheckout, worktreetest.Shell(t, oracle, describeCheckout))
		case merged.Result != Conflicted:
			t.Errorf("git finds conflicts, and the merge ended as %q with %v", merged.Result, err)
		default:
			// Git's strategies differ in what they leave of a conflict, so the oracle is the one that foundry uses.
			const look = `git ls-files --stage; git status --porcelain
				find . -name .git -prune -o -print -type f -exec cat {} \; | sort`
			wantOutput(p, look, worktreetest.Shell(t, oracle, `git reset -q --hard; git clean -qfd
				tip=`+tip+`
				git -c merge.directoryRenames=false merge-recursive $(git merge-base HEAD $tip) -- HEAD $tip >&2 || :
				`+look))
			wantOutput(p, "git rev-parse MERGE_HEAD", tip)
		}
		if t.Failed() {
			t.Fatalf("seed %d; theirs:\n%s\nours:\n%s", seed, theirs, ours)
		}
	}
	if results[FastForward] == 0 || results[MergeCommit] == 0 || results[Conflicted] == 0 {
		t.Errorf("the seeds gave only %v", results)
	}
}

func TestAMergeThatCannotMoveTheBranchIsUndone(t *testing.T) {
	p := newProject(t, "mkdir d gone; echo 1 | tee a d/x gone/y; ln -s a link")
	box := p.NewBox("box")
	box.Commit(`rm -r a d gone link; mkdir a; echo 2 | tee a/b d link "$(printf 'caf\351')" || echo 2 >a/b`)
	before := p.Sh("echo mine >untracked; touch .git/refs/heads/main.lock;" + describeCheckout)
	_, err := mergeBox(box, Request{})
	wantFailure(t, err, "main.lock")
	wantOutput(p, "git status -s >/dev/null;"+describeCheckout, before)
	p.Sh("rm .git/refs/heads/main.lock")
	wantMerge(box, Request{}, FastForward)
	wantOutput(p, "git status --porcelain; cat a/b d link", "?? untracked\n2\n2\n2")
}

func TestMergeOverwritesNoEdit(t *testing.T) {
	for what, edit := range map[string]string{
		"assume-unchanged":      "git update-index --assume-unchanged a; echo mine >a",
		"skip-worktree":         "git update-index --skip-worktree a; echo mine >a",
		"staged":                "echo mine >a; git add a",
		"renamed by the user":   "git mv a b; git commit -qm rename; echo mine >>b",
		"in a folder's place":   "ln -s . new",
		"below a file's place":  "mkdir -p file/deep; echo mine >file/deep/x",
		"in a submodule's spot": "echo mine >module",
	} {
		t.Run(what, func(t *testing.T) {
			p := newProject(t, "seq 9 >a")
			box := p.NewBox("box")
			box.Commit("echo 10 >>a; mkdir new module; touch new/x file; " +
				"git update-index --add --cacheinfo 160000," + p.Base.Commit + ",module")
			before := p.Sh(edit + "\n" + describeCheckout)
			if _, err := mergeBox(box, Request{}); fault.CodeOf(err) != CodeWouldOverwrite {
				t.Errorf("the merge ended with %v", err)
			}
			wantOutput(p, describeCheckout, before)
			p.Sh("git show HEAD:a >a 2>/dev/null || :; git reset -q --hard; git clean -qfd")
			_, err := mergeBox(box, Request{})
			noError(t, err)
			wantOutput(p, "git status --porcelain; tail -n1 [ab]; ls -dp module", "10\nmodule/")
		})
	}
}

func TestMergeInEachKindOfCheckout(t *testing.T) {
	for what, c := range map[string]struct{ setUp, dir, look, want string }{
		"linked":  {"git worktree add -q --detach ../linked", "../linked", "ls -A", ".git\nin\nout\nown"},
		"sparse":  {"git sparse-checkout init --cone; git sparse-checkout set in", "in", "ls ..; cat x", "in\nown\n2"},
		"split":   {"git config core.splitIndex true; git update-index --split-index", ".", "cat in/x", "2"},
		"crlf":    {"git config core.autocrlf true", ".", "cat in/x", "2\r"},
		"emptied": {":", "gone", "ls ..", "gone\nin\nout\nown"},
		"filtered": {"echo '* filter=a=b' >.git/info/attributes; git config filter.a=b.smudge 'echo ran'",
			".", "cat in/x", "2"},
	} {
		t.Run(what, func(t *testing.T) {
			p := newProject(t, "mkdir in out gone; echo 1 | tee in/x out/y gone/z")
			box := p.NewBox("box")
			box.Commit("echo 2 | tee in/x out/y; rm -r gone")
			p.Sh("touch own; git add own; git commit -qm own; " + c.setUp)
			wantMerge(box, Request{Dir: filepath.Join(p.Top, c.dir)}, MergeCommit)
			wantOutput(p, "cd "+c.dir+"; git status --porcelain; git show HEAD:out/y; "+c.look, "2\n"+c.want)
		})
	}
}

func TestMergeObeysTheUsersConfig(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.NewBox("box")
	box.Commit("echo 2 >a")
	const ahead = "git commit -q --allow-empty -m ahead;"
	for script, want := range map[string]string{
		"git config merge.ff no": "Merge the sandbox box",
		"git config merge.log 5; git config branch.main.mergeOptions --no-ff": "  work",
		"git config merge.ff only":                                          "work",
		ahead + "git config merge.ff only":                                  "only fast-forwards",
		"git config merge.verifySignatures true":                            "no trusted signature",
		ahead + "git config commit.gpgSign 1; git config gpg.program false": "failed to sign",
		"touch .git/index.lock":                                             "another git is at work",
		"touch b; git add b":                                                "A  b",
	} {
		p.Sh("cp .git/config .git/config.saved; " + script)
		_, err := mergeBox(box, Request{})
		got := fmt.Sprint(err, p.Sh("git log -1 --format=%B; git status --porcelain"))
		if !strings.Contains(got, want) || (p.Sh("cat a") == "2") != (err == nil) {
			t.Errorf("after %s: got %q, want %q", script, got, want)
		}
		p.Sh("mv .git/config.saved .git/config; rm -f .git/index.lock; git reset -q --hard " + p.Base.Commit)
	}
}

func TestAMergeKeepsAnEditVisibleThatGitCannotTellByItsTime(t *testing.T) {
	p := newProject(t, "echo 1 | tee a mine")
	box := p.NewBox("box")
	box.Commit("echo 2 >a")
	p.Sh(`git config core.trustCtime false; touch -t 202001010000 mine; git update-index --refresh
		echo 2 >mine; touch -t 202001010000 mine .git/index`)
	wantMerge(box, Request{}, FastForward)
	wantOutput(p, "git status --porcelain", " M mine")
}

func TestSquashedWorkComesOnlyOnce(t *testing.T) {
	squash := Request{Squash: true, Message: "A"}
	for what, c := range map[string]struct {
		between string
		commits int
	}{
		"as it was":  {":", 1},
		"built upon": {"touch b; git add b; git commit -qm b", 1},
		"reworded":   {"git commit -q --amend -m other", 1},
		"rebased":    {"git reset -q --hard HEAD~; touch b; git add b; git commit -qm b; git cherry-pick HEAD@{2}", 1},
		"taken back": {"git reset -q --hard HEAD~; git commit -q --allow-empty -m A", 2},
	} {
		t.Run(what, func(t *testing.T) {
			p := newProject(t, "echo 0 >a")
			box := p.NewBox("box")
			box.Commit("echo 1 | tee a first; touch private.yaml")
			wantMerge(box, squash, Squashed)
			wantMerge(box, squash, UpToDate)
			p.Sh(c.between)
			box.Commit("echo 2 >a")
			merged := wantMerge(box, squash, Squashed)
			if len(merged.Commits) != c.commits || len(merged.Files) != c.commits {
				t.Errorf("the squash reports %d commits and the files %v", len(merged.Commits), merged.Files)
			}
			box.Commit("echo 3 >a")
			wantMerge(box, Request{}, MergeCommit)
			wantOutput(p, "git status --porcelain; cat a first; git ls-files private.yaml", "3\n1")
		})
	}
}

func TestASquashWithConflictsCountsOnceItIsCommitted(t *testing.T) {
	squash := Request{Squash: true, Message: "A"}
	for what, c := range map[string]struct {
		work, user string
		want       Kind
	}{
		"known by a file":     {"echo 1 | tee a b", "echo both >a; git commit -qam other", Squashed},
		"known by its words":  {"echo 1 >a", "echo both >a; git commit -qa --no-edit", Squashed},
		"given up":            {"echo 1 >a", "git reset -q --merge; echo both >a; git commit -qam other", Conflicted},
		"given up, but named": {"echo 1 | tee a b", "git reset -q --merge; echo both >a; git commit -qamA", Conflicted},
	} {
		t.Run(what, func(t *testing.T) {
			p := newProject(t, "echo 0 >a")
			box := p.NewBox("box")
			box.Commit(c.work)
			p.Sh("echo ours >a; git commit -qam ours")
			wantMerge(box, squash, Conflicted)
			p.Sh(c.user)
			box.Commit("echo new >c")
			wantMerge(box, squash, c.want)
			wantOutput(p, "cat c; grep -c both a", "new\n1")
		})
	}
}
