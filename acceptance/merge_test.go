//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// withEachGit runs test with the system's git, and with a recent one.
func withEachGit(t *testing.T, test func(w *world)) {
	t.Parallel()
	for _, name := range []string{"git", "recent-git"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.use(variant{tags: "faults"})
			git, err := exec.LookPath("git")
			check(t, err)
			if name != "git" {
				git = w.tool(name)
			}
			check(t, os.Mkdir(w.path("bin"), 0o755))
			check(t, os.Symlink(git, w.path("bin/git")))
			w.setenv("PATH", w.path("bin")+":"+os.Getenv("PATH"))
			test(w)
		})
	}
}

// hostSh runs a script as the user. Unlike w.git, it takes git from the world's PATH.
func (w *world) hostSh(script string) string {
	w.t.Helper()
	return w.must("sh", "-ec", script)
}

func TestMergeRunsNoConfiguredHook(t *testing.T) {
	withEachGit(t, func(w *world) {
		repo, ran := w.repo("app"), w.path("ran")
		user := w.in(repo)
		box := w.create(repo, "--name", "box")
		const define = `for event in pre-merge-commit post-merge prepare-commit-msg commit-msg pre-commit post-commit \
			reference-transaction post-index-change; do git config %s --add 'hook.a=b.event' $event; done
			git config %[1]s 'hook.a=b.command' 'touch %s #'`
		user.hostSh("git commit -q --allow-empty -m ahead")
		user.hostSh(fmt.Sprintf(define, "--global", ran))
		w.in(box.Worktree).hostSh(fmt.Sprintf(define, "--local", ran))
		for _, how := range []string{"--squash", "--message=merged", "--branch"} {
			w.sh("box", commitFunc+"commit file")
			if user.foundry("merge", "box", how); exists(ran) {
				w.t.Fatalf("merge %s ran a hook", how)
			}
		}
		w.equal("the merged file", user.hostSh("cat file"), "line\nline")

		user.hostSh("git commit -q --allow-empty -m mine")
		knowsThem := user.run("sh", "-c", "git help --config | grep -q '^hook\\..*\\.event$'").code == 0
		w.equal("whether the user's own git ran the hook", fmt.Sprint(exists(ran)), fmt.Sprint(knowsThem))
	})
}

// checkoutState is all that a merge may change. The ids of new commits depend on the time, so it leaves them out.
const checkoutState = `git log --format='%T %s' --topo-order; git ls-files --stage; git status --porcelain
	find . -name .git -prune -o -printf '%p %y %m\n' -type f -exec cat {} + | sort
	cat .git/MERGE_HEAD 2>/dev/null || :; find .git -name '*.lock' -o -name '*foundry*'`

// A mergeFixture is a checkout with an edit of the user's, and a sandbox whose work changes, adds and deletes files.
type mergeFixture struct {
	*world
	commit        string
	before, after string
}

func newMergeFixture(w *world) *mergeFixture {
	r := &mergeFixture{world: w.in(w.repo("app"))}
	r.hostSh("echo old >z.txt; echo '*.slow filter=lfs' >.gitattributes; git add .; git commit -qm more")
	w.create(r.cwd, "--name", "box")
	w.sh("box", `echo theirs | tee README.md z.txt y.slow; git rm -qr src; mkdir lib; echo new >lib/new
		git add .; git commit -qm work`)
	return r
}

// prepare starts from the commit that script makes, and notes the checkout before and after a whole merge.
func (r *mergeFixture) prepare(script string, args ...string) (steps []string) {
	r.commit = r.hostSh(script + "; git rev-parse HEAD")
	r.reset()
	r.before = r.hostSh(checkoutState)
	trace := r.with("CRASHPOINT", "trace").try(args...)
	if r.after = r.hostSh(checkoutState); r.after == r.before {
		r.t.Fatal(trace)
	}
	for _, match := range regexp.MustCompile(`(?m)^crashpoint (merge\.\S+)$`).FindAllStringSubmatch(trace.stderr, -1) {
		if !slices.Contains(steps, match[1]) {
			steps = append(steps, match[1])
		}
	}
	r.reset()
	return steps
}

func (r *mergeFixture) reset() {
	r.hostSh("git reset -q --hard " + r.commit + "; git clean -qfd; echo '# mine' >>.gitattributes; " +
		"echo mine >untracked")
}

// wantWholeOrUndone checks the checkout once foundry has ended, and after a kill once the next command has run.
func (r *mergeFixture) wantWholeOrUndone(when string, ended result) {
	r.t.Helper()
	said := ended.stderr
	if ended.code == -1 {
		said = r.try("list").stderr
	}
	switch state := r.hostSh(checkoutState); {
	case state != r.before && state != r.after:
		r.t.Fatalf("%s the checkout is\n%s\nand neither\n%s\nnor\n%s\n%s\n%s",
			when, state, r.before, r.after, ended, said)
	case ended.code == -1 && state == r.before:
		r.contains("the next command's message "+when, said, "merge of box", "undone")
	case ended.code == -1:
		r.contains("the next command's message "+when, said, "merge of box", "finished")
	case state == r.before:
		r.equal("the exit code "+when, strconv.Itoa(ended.code), "130")
	}
	if left := r.glob("intents/*"); len(left) > 0 {
		r.t.Fatalf("%s there is still %q", when, left)
	}
	r.reset()
}

func TestMergeIsWholeOrUndoneAtEveryStep(t *testing.T) {
	withEachGit(t, func(w *world) {
		r := newMergeFixture(w)
		for _, c := range []struct{ script, flag, from string }{
			{"git commit -q --allow-empty -m ahead", "--message=merged", "merge.recorded"},
			// Before merge.files, its steps are those of the case above.
			{"echo ours >z.txt; git commit -qm clash z.txt", "--message=conflicted", "merge.files"},
		} {
			args := []string{"merge", "box", c.flag}
			steps := r.prepare(c.script, args...)
			if len(steps) < 8 || !slices.Contains(steps, c.from) {
				w.t.Fatalf("found only the steps %q", steps)
			}
			for _, step := range steps[slices.Index(steps, c.from):] {
				killed := r.with("CRASHPOINT", "kill:"+step).try(args...)
				if killed.code != -1 {
					w.t.Fatalf("not killed at %s: %s", step, killed)
				}
				r.wantWholeOrUndone("after a kill at "+step, killed)
				r.wantWholeOrUndone("after Ctrl-C at "+step, r.with("CRASHPOINT", "interrupt:"+step).try(args...))
			}
		}
	})
}

// waitingFilter is a program that tells its own and its parent's process id, and waits until its file is removed.
const waitingFilter = `#!/bin/sh
echo $$ $PPID >"$HOME/stalled.new"; mv "$HOME/stalled.new" "$HOME/stalled"
while [ -e "$HOME/stalled" ]; do sleep 0.05; done
exec cat`

func TestMergeIsWholeOrUndoneWhenGitIsAtWork(t *testing.T) {
	withEachGit(t, func(w *world) {
		r := newMergeFixture(w)
		r.prepare("git commit -q --allow-empty -m ahead", "merge", "box")
		// Merge doesn't disable a filter of this name. As smudge it holds git between two files that it writes,
		// and as clean when git looks at the checkout with the new files in it.
		filter, stalled := w.write("filters/git-lfs", waitingFilter), w.path("home/stalled")
		check(w.t, os.Chmod(filter, 0o755))
		for _, role := range []string{"smudge", "clean"} {
			for how, interrupt := range map[string]func(p *process, git int){
				"Ctrl-C":              func(p *process, _ int) { p.signal(syscall.SIGINT) },
				"a kill of foundry":   func(p *process, _ int) { check(w.t, p.cmd.Process.Kill()) },
				"a kill of the group": func(p *process, _ int) { p.signal(syscall.SIGKILL) },
				"a kill of git too": func(p *process, git int) {
					p.signal(syscall.SIGSTOP)
					check(w.t, syscall.Kill(git, syscall.SIGKILL))
					p.signal(syscall.SIGKILL)
				},
			} {
				r.hostSh("git config filter.lfs." + role + " " + filter)
				p := w.start(r.command(w.bin, "merge", "box"))
				w.eventually("git to reach the filter", func() bool { return exists(stalled) })
				var own, git int
				_, err := fmt.Sscan(w.must("cat", stalled), &own, &git)
				check(w.t, err)
				r.hostSh("git config --remove-section filter.lfs")
				interrupt(p, git)
				check(w.t, os.Remove(stalled))
				r.wantWholeOrUndone("after "+how+" in "+role, p.wait())
			}
		}
	})
}

func TestRecoveryKeepsWhatTheUserDidSince(t *testing.T) {
	withEachGit(t, func(w *world) {
		r := newMergeFixture(w)
		r.prepare("git commit -q --allow-empty -m ahead", "merge", "box")
		const look = "git log -1 --format=%s; git status --porcelain README.md z.txt lib src y.slow; " +
			"cat README.md z.txt"
		for _, c := range []struct{ step, user, said, want string }{
			{"files", "echo edit >>README.md", "README.md", "ahead\n M README.md\ntheirs\nedit\nold"},
			{"files", "rm lib/new; echo edit >lib/own", "undone", "ahead\n?? lib/\nhello\nold"},
			{"files", "rm .git/index.lock; git commit -qm own z.txt", "z.txt", "own\nhello\ntheirs"},
			{"index", "echo edit >>README.md", "finished", "Merge the sandbox box\n M README.md\ntheirs\nedit\ntheirs"},
			{"index", "rm .git/index.lock; git reset -q --hard", "undone", "ahead\nhello\nold"},
			// Git that is killed as it moves the branch leaves these.
			{"index", "touch .git/HEAD.lock .git/refs/heads/main.lock", "finished",
				"Merge the sandbox box\ntheirs\ntheirs"},
		} {
			r.with("CRASHPOINT", "kill:merge."+c.step).try("merge", "box")
			r.hostSh(c.user)
			w.contains("the message after "+c.user, r.try("list").stderr, c.said)
			w.equal("the checkout after "+c.user, r.hostSh(look), c.want)
			w.equal("what is left after "+c.user, r.hostSh("find .git -name '*.lock' -o -name '*foundry*'"), "")
			r.reset()
		}

		w.t.Logf("an edit between the check and the move")
		cmd := r.with("CRASHPOINT", "hold:merge.planned").command(w.bin, "merge", "box")
		release, err := cmd.StdinPipe()
		check(w.t, err)
		p := w.start(cmd)
		w.eventually("the merge to wait", func() bool { return strings.Contains(p.stderr.String(), "merge.planned") })
		r.hostSh("echo edit >>z.txt")
		check(w.t, release.Close())
		w.contains("the refusal", p.wait().stderr, "would overwrite", "z.txt")
		w.equal("the checkout", r.hostSh(look), "ahead\n M z.txt\nhello\nold\nedit")
	})
}

func TestASecondSquashBringsOnlyTheNewWork(t *testing.T) {
	withEachGit(t, func(w *world) {
		user := w.in(w.repo("app"))
		w.create(user.cwd, "--name", "box")
		for _, word := range []string{"one", "two"} {
			w.sh("box", "echo "+word+" >README.md; git commit -qam "+word)
			user.foundry("merge", "box", "--squash", "-m", "Say "+word)
			w.foundry("destroy", "box")
			w.foundry("restore", "box")
		}
		w.equal("the checkout", user.hostSh("git log --format=%s; git status --porcelain; cat README.md"),
			"Say two\nSay one\nfirst\ntwo")
	})
}

func TestPurgeTakesASandboxsCommitsAlong(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	other := w.in(w.create(repo, "--name", "other").Worktree)
	w.create(repo, "--name", "box")
	const commit = "git commit -q --allow-empty -m \"$FOUNDRY_SANDBOX\"; git rev-parse HEAD"
	forked := w.sh("box", commit)
	w.foundry("fork", "box", "--name", "twin")
	own := w.sh("box", commit)
	has := func() string {
		return fmt.Sprint(other.run("git", "cat-file", "-e", forked).code == 0,
			other.run("git", "cat-file", "-e", own).code == 0)
	}

	w.sh("other", "git rev-parse HEAD >~/head; echo "+own+" >/foundry/git/HEAD")
	w.equal("the exit code of merging another's commit", fmt.Sprint(w.in(repo).try("merge", "other").code), "1")
	w.sh("other", "cat ~/head >/foundry/git/HEAD")

	w.equal("the commits before", has(), "true true")
	w.foundry("destroy", "--purge", "box")
	w.equal("the commits that the fork shares, and that it doesn't", has(), "true false")
	w.foundry("destroy", "--purge", "twin")
	w.equal("the commits after the fork's purge", has(), "false false")
}
