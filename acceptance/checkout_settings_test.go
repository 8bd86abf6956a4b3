//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

func TestRemotesOfAnyNameWorkInside(t *testing.T) {
	w := newWorld(t)
	app := w.repo("app")
	server := w.privateRemote(app)
	w.in(app).must("sh", "-ec", `git remote add github "$1"; git fetch -q github; git branch -qD feature`,
		"sh", server.URL+"/owner/app")
	p := pushFixture{w, "box", w.path("remotes/owner/app.git")}

	w.contains("new", w.try("new", app, "feature", "--name", p.box).stderr, "origin is your checkout", "github")
	w.equal("the start", p.mustPass("git rev-parse HEAD"), p.mustPass("git rev-parse github/feature"))
	p.mustPass("commit a.txt; git push github HEAD HEAD:refs/heads/second")
	w.equal("the pushed branch", w.git("-C", p.origin, "rev-parse", "feature"), p.mustPass("git rev-parse HEAD"))
	p.wantRejected("git push github HEAD:main", "default branch")
	// What the sandbox made on one remote stays its own after a push to another.
	p.mustPass("git push -q origin HEAD:refs/heads/kept; commit b.txt; git push github HEAD:second")
	newest := p.commitAsColleague("main", "new.txt")
	w.equal("github/main", p.mustPass("git fetch -q github; git rev-parse github/main"), newest)
	w.contains("the host's worktree", w.git("-C", w.status(p.box).Worktree, "ls-remote", "github"), newest)

	t.Log("beside an origin, the others are for fetching, and foundry's own repositories are not served")
	w.git("clone", "-q", "--bare", app, w.path("fork.git"))
	w.git("-C", app, "remote", "add", "origin", w.path("fork.git"))
	w.git("-C", app, "remote", "add", "box", w.status(p.box).Worktree)
	p.box = "other"
	w.create(app, "--name", p.box)
	w.equal("its remotes", p.mustPass("git fetch -q --all; git remote"), "github\norigin")
	p.wantRejected("git push github HEAD", "may only fetch")
}

func TestTheCheckoutsGitSettingsHold(t *testing.T) {
	w := newWorld(t)
	app := w.repo("home/work/app")
	w.in(app).must("sh", "-ec", `
		git config -f ~/work.gitconfig user.email me@work.test
		git config --global 'includeIf.gitdir:~/work/.path' '~/work.gitconfig'
		mkdir .githooks; printf '#!/bin/sh\n! grep -q wip "$1"\n' >.githooks/commit-msg; chmod +x .githooks/*
		seq 200 >lines.txt; seq 3 >run.bat; printf 'a\r\n' >dos.txt; echo '*.bat eol=crlf' >.gitattributes
		git add .; git commit -qm more
		git config core.hooksPath .githooks; git config core.autocrlf true; git config core.fileMode false
		rm lines.txt run.bat; git checkout -q .; chmod +x lines.txt
		for file in lines.txt run.bat dos.txt new.txt; do printf 'more\r\n' >>$file; done; printf '\0\r\n' >new.bin`)
	box := w.create(app, "--name", "box", "--dirty")

	w.equal("the changes", w.sh("box", "git diff --numstat --summary"), "1\t0\tdos.txt\n1\t0\tlines.txt\n1\t0\trun.bat")
	w.equal("the files with CRLF", w.sh("box", `grep -l "$(printf '\r')" *.*`), "dos.txt\nnew.bin\nrun.bat")
	if r := w.try("exec", "box", "--", "git", "commit", "-qam", "wip"); r.code == 0 {
		t.Errorf("the hook didn't stop the commit: %v", r)
	}
	const author = "git log -1 --format=%ae,%ce"
	w.equal("a commit inside", w.sh("box", "git commit -q --allow-empty -m fine; "+author), "me@work.test,me@work.test")
	w.equal("a commit on the host, where no hook runs",
		w.in(box.Worktree).must("sh", "-ec", "git commit -q --allow-empty -m wip; "+author),
		"me@work.test,me@work.test")
}

func TestACopyOverFoundrysOwnSettings(t *testing.T) {
	w := newWorld(t)
	r := w.try("new", w.repo("app"), "--name", "box",
		"--copy", w.write("gitconfig", "\ufeff[alias]\nst = status\n[user]\nname = Copied")+":/home/dev/.gitconfig",
		"--copy", w.write("settings.json", "{}")+":/home/dev/.claude/settings.json",
		"--copy", w.write("notes.md", "notes")+":/home/dev/notes.md")

	w.contains("new", r.stderr, "~/.claude/settings.json")
	if strings.Contains(r.stderr, "notes.md") {
		t.Errorf("a copy that replaces nothing is remarked on: %v", r)
	}
	w.equal("git's settings", w.sh("box", "for key in alias.st user.name user.email; do git config $key; done"),
		"status\nCopied\nuser@example.test")
	w.equal("the copy", w.sh("box", "cat ~/.claude/settings.json"), "{}")
}
