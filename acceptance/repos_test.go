//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

// Each kind of repository is made from "app" by a script, and then opened by
// `new`. Either the script look prints want inside the sandbox, or new fails with the text refusal.
func TestKindsOfRepository(t *testing.T) {
	t.Parallel()
	const sub = `git init -q lib; echo deep >lib/deep.txt; git -C lib add .; git -C lib commit -qm deep
		git init -q mid; git -C mid -c protocol.file.allow=always submodule -q add ../lib inner
		git -C mid commit -qm mid
		cd app; git -c protocol.file.allow=always submodule -q add ../mid vendor/mid; git commit -qm sub
		git -c protocol.file.allow=always submodule -q update --init --recursive; cd ..`
	const lfs = `git lfs install --skip-repo; cd app; git lfs track '*.dat'; echo large >a.dat
		git add .; git commit -qm lfs`
	for _, c := range []struct{ name, make, args, look, want, says, refusal string }{
		{name: "another default branch", make: "git -C app branch -m main trunk; git clone -q --bare app r.git",
			args: "r.git", look: "git rev-parse --abbrev-ref origin/HEAD; git diff trunk", want: "origin/trunk"},
		{name: "no commits", make: "git init -q r", args: "r", refusal: "has no commits yet"},
		{name: "shallow", make: "git clone -q --depth 1 -b feature file://$PWD/app r", args: "r",
			look: "git commit -q --allow-empty -m mine; git log --format=%s; git fsck", want: "mine\nfeature"},
		{name: "partial",
			make: "git -C app config uploadpack.allowFilter true; " +
				"git clone -q --filter=blob:none file://$PWD/app r; " +
				"git -C r branch -q feature origin/feature; rm -rf app",
			args: "r", refusal: "is a partial clone"},
		{name: "linked worktree", make: "git -C app worktree add -q ../r feature", args: "r", look: "cat feature.txt",
			want: "feature"},
		{name: "subfolder", args: "app/src", look: "pwd; cat ../README.md", want: "/workspace/src\nhello"},
		{name: "detached and unpushed", make: "cd app; git checkout -q --detach; git commit -q --allow-empty -m loose",
			args: "app", look: "git log -1 --format=%s", want: "loose"},
		{name: "tag", make: "git -C app tag -am one v1 feature; git clone -q --bare app r.git", args: "r.git|fix|v1",
			look: "git describe; git branch --show-current", want: "v1\nfix"},
		{name: "a tag as the branch", make: "git -C app tag v1 feature", args: "app|v1", refusal: "--from v1"},
		{name: "commit", args: "app|--from|feature~0", look: "cat feature.txt", want: "feature"},
		{name: "sha256", make: "git init -q --object-format=sha256 r; git -C r commit -q --allow-empty -m one",
			args: "r", look: "git commit -q --allow-empty -m two; git rev-parse --show-object-format", want: "sha256"},
		{name: "submodules in a checkout", make: sub + "; rm -rf lib mid", args: "app",
			look: "cat vendor/mid/inner/deep.txt; git status --porcelain; " +
				"git submodule status --recursive | cut -c1 | tr ' ' =", want: "deep\n=\n="},
		{name: "changes in a submodule", make: sub + "; touch app/vendor/mid/new", args: "app|--dirty",
			says: "submodules were left out: vendor/mid", look: "git status --porcelain"},
		{name: "a damaged submodule, left empty", make: sub + "; rm -rf app/.git/modules", args: "app|--no-submodules",
			says: "submodules may have", look: "ls vendor/mid"},
		{name: "submodules of a remote", make: sub + "; git clone -q --bare app r.git", args: "r.git|--trust",
			look: "git -C vendor/mid/inner commit -q --allow-empty -m mine; git status --porcelain",
			want: "M vendor/mid"},
		{name: "a lost submodule", make: sub + "; git clone -q --bare app r.git; rm -rf lib",
			args: "r.git|--trust", refusal: "--no-submodules"},
		{name: "LFS", make: lfs, args: "app",
			look: "cat a.dat; git status --porcelain; rm a.dat; git checkout -q a.dat; cat a.dat",
			want: "large\nlarge"},
		{name: "sparse", make: "cd app; mkdir docs; echo d >docs/d; git add .; git commit -qm docs",
			args: "app|--sparse|--wd|src",
			look: "ls ..; git status --porcelain; echo more >>app.txt; git commit -qam more; " +
				"git ls-tree --full-tree --name-only HEAD", want: "README.md\nsrc\nREADME.md\ndocs\nsrc"},
		{name: "odd branch", args: "app|fix/größe/№1", look: "git branch --show-current", want: "fix/größe/№1"},
		{name: "clashing ref", args: "app|feature/login", refusal: `can't exist beside the branch "feature"`},
		{name: "odd path", make: "mv app 'my app, v2: $HOME'", args: "my app, v2: $HOME", look: "cat README.md",
			want: "hello"},
		{name: "a path with a newline", make: lfs + "; cd ..; mv app 'my\napp #1%\n'", args: "my\napp #1%\n/src",
			look: "pwd; git fetch -q; git push -q origin HEAD; cat ../a.dat", want: "/workspace/src\nlarge"},
		{name: "bare, where git must be told so", args: "r.git",
			make: "git clone -q --bare app r.git; git config --global safe.bareRepository explicit",
			look: "git fetch -q; git push -q origin HEAD; cat README.md", want: "hello"},
		{name: "unusual git config", make: `mkdir hooks; printf '#!/bin/sh\nexit 1\n' >hooks/reference-transaction
			cp hooks/reference-transaction hooks/post-checkout; chmod +x hooks/*
			for setting in core.hooksPath=$PWD/hooks commit.gpgsign=true core.autocrlf=true \
				safe.bareRepository=explicit protocol.version=0 color.ui=always fetch.pruneTags=true \
				transfer.fsckObjects=true core.splitIndex=true feature.manyFiles=true \
				clone.defaultRemoteName=up init.templateDir=/none status.branch=true; do
				git config --global "${setting%%=*}" "${setting#*=}"; done
			git config --global user.name 'Zoë "Z" O\Brien; #1'`, args: "app",
			look: "wc -c <README.md; git commit -q --allow-empty -m mine; git config user.name",
			want: "6\nZoë \"Z\" O\\Brien; #1"},
		{name: "uncommitted and left out", make: "echo draft >app/README.md", args: "app", look: "cat README.md",
			want: "hello", says: "--dirty brings them"},
		{name: "dirty",
			make: "cd app; echo hidden >README.md; git stash -q; echo draft >README.md; git rm -q src/app.txt; " +
				"echo new >'a b'; echo .env >.gitignore; echo A=1 >.env",
			args: "app|--dirty", look: "git status --porcelain; git stash list; test ! -e .env",
			want: "M README.md\n D src/app.txt\n?? .gitignore\n?? \"a b\""},
		{name: "include",
			make: "cd app; printf '.env\nother\n' >.git/info/exclude; " +
				"echo API_KEY=sk-live-4f9a8b7c6d5e4f3a2b1c0d9e >.env; touch other; mkdir -p ~/.config/foundry; " +
				"echo 'include: [.env]' >~/.config/foundry/config.yaml",
			args: "app", look: "ls -A; git status --porcelain", want: ".env\n.git\nREADME.md\nsrc",
			says: "seems to hold secrets, which the sandbox can read: API_KEY"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.repo("app")
			w.must("sh", "-ec", c.make)
			// An inherited GIT_DIR, as in a git hook, must not lead foundry's own git astray.
			args := append([]string{"new", "--name", "box"}, strings.Split(c.args, "|")...)
			r := w.with("GIT_DIR", w.path("nowhere")).try(args...)
			if c.refusal != "" {
				if r.code == 0 || !strings.Contains(r.stderr, c.refusal) || !strings.Contains(r.stderr, "hint:") {
					t.Errorf("want a refusal that says %q: %s", c.refusal, r)
				}
				w.wantNothingLeft()
				return
			}
			if r.code != 0 || !strings.Contains(r.stderr, c.says) {
				t.Fatalf("want success, and a mention of %q: %s", c.says, r)
			}
			w.equal("inside", w.sh("box", c.look), c.want)
			box, head := w.status("box"), w.sh("box", "git rev-parse HEAD; git status --porcelain")
			onHost := w.git("-C", box.Worktree, "rev-parse", "HEAD")
			w.contains("the sandbox's HEAD", head, onHost)
			w.git("-C", box.Worktree, "status")
			w.foundry("destroy", "box")
			w.foundry("restore", "box")
			w.equal("after a restore", w.sh("box", "git rev-parse HEAD; git status --porcelain"), head)
		})
	}
}

func TestAForcePushHarmsNoSandbox(t *testing.T) {
	w := newWorld(t)
	url := w.remote(w.repo("app"))
	w.create(url, "feature", "--name", "before")
	w.in("app").must("sh", "-ec", `git checkout -q --orphan anew; git commit -qm anew
		git push -qf ../remotes/owner/app.git anew:main :feature
		git push -q ../remotes/owner/app.git anew:feature/two`)

	w.create(url+".git/", "feature/two", "--name", "after")
	w.foundry("prune", "--yes")

	w.equal("the new history", w.sh("after", "git log --format=%s"), "anew")
	w.equal("the old history", w.sh("before", "git fsck --no-dangling; git log --format=%s"), "feature\nfirst")
	if mirrors := w.glob("repos/*"); len(mirrors) != 1 {
		t.Errorf("two spellings have the mirrors %q", mirrors)
	}
}
