//go:build acceptance

package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPushPolicyOverHTTPS(t *testing.T) {
	w := newWorld(t)
	server := w.privateRemote(w.repo("app"), w.repo("lib"), w.repo("secret"))
	w.configure("git: {read: [%q], protected_branches: [hotfix/*], protected_paths: [deploy], max_push_size: 2m}",
		server.addr()+"/owner/l*")
	p := pushFixture{w, "box", w.path("remotes/owner/app.git")}
	hook := w.write(p.origin+"/hooks/pre-receive", "#!/bin/sh\necho 'welcome to the forge'\n! grep -q unwanted\n")
	check(t, os.Chmod(hook, 0o755))
	w.create(server.URL+"/owner/app", "work", "--name", p.box)

	w.contains("the first push", p.mustPass("commit a.txt; git push"), "remote: welcome to the forge", "[new branch]")
	p.wantPushed("work")
	p.wantRejected("git push origin HEAD:unwanted", "remote: welcome to the forge", "pre-receive hook declined")

	// Refs.
	p.wantRejected("git push origin HEAD:main", "main is the remote's default branch", "foundry push box")
	p.wantRejected("git push origin HEAD:release/1 HEAD:hotfix/x HEAD:production HEAD:fine",
		"release/1 is a protected", "hotfix/x is a protected", "production is a protected",
		"fine (another ref of this push was refused)")
	p.wantRejected("git push -f origin HEAD:feature", "neither created feature")
	p.wantRejected("git tag v1; git push origin v1", "may not push tags")
	p.wantRejected("git push origin :work", "may not delete")

	// Force.
	p.mustPass("git commit -q --amend -m amended; git push -f origin work work:second; commit b.txt; " +
		"git push origin work work:second")
	p.wantPushed("second")
	theirs := p.commitAsColleague("work", "theirs.txt")
	p.wantRejected("git push -f", "would drop commit "+theirs[:10])
	p.mustPass("git pull -q --rebase; commit c.txt; git push; git commit -q --amend -m again; git push -f")
	p.wantRejected("git push -f origin HEAD~2:work", "would drop commit "+theirs[:10])
	p.wantPushed("work")

	// Paths and size. Each case starts from what was pushed.
	const afresh = "git reset -q --hard origin/work\n"
	p.wantRejected("commit .github/workflows/ci.yml; git revert --no-edit HEAD; git push",
		`protected path ".github/workflows/ci.yml"`)
	p.wantRejected(afresh+"commit docs/CODEOWNERS; commit deploy/prod.tf; commit .foundry.yaml; ln -s src .github; "+
		"git add .github; git commit -qm link; git push",
		`"docs/CODEOWNERS"`, `"deploy/prod.tf"`, `".foundry.yaml"`, `".github"`)
	const large = `head -c "$size" /dev/urandom >large; git add large; git commit -qm large; git push`
	p.wantRejected(afresh+"size=3000000;"+large, "larger than the limit of 2MiB")
	p.mustPass(afresh + "size=1500000;" + large)
	p.commitAsColleague("main", ".github/workflows/ci.yml")
	p.wantRejected("git fetch -q; git merge -q -s ours -m ours origin/main; git push",
		`protected path ".github/workflows/ci.yml"`)
	p.wantRejected(afresh+"git merge -q --no-commit origin/main; commit CODEOWNERS; git push",
		`protected path "CODEOWNERS"`)
	p.mustPass(afresh + "git pull -q --no-rebase --no-edit origin main; git push")
	p.wantPushed("work")

	// Other ways in.
	p.wantRejected("git clone -q --depth 1 "+server.URL+"/owner/app/ /tmp/app; cd /tmp/app; commit x; git push",
		"default branch")
	p.mustPass("git clone -q git@127.0.0.1:owner/lib.git /tmp/lib; " +
		"git -c protocol.version=0 clone -q " + server.URL + "/owner/lib /tmp/lib0; test -f /tmp/lib/README.md")
	seen := len(server.requests())
	p.wantRejected("cd /tmp/lib; git push origin HEAD:mine", "may push only to its own origin")
	p.wantRejected("git push "+server.URL+"/owner/secret HEAD:mine", "foundry:")
	p.wantRejected("git ls-remote "+server.URL+"/owner/secret", "foundry:")
	if more := server.requests()[seen:]; len(more) > 0 {
		t.Errorf("the server saw %s", more[0].URL)
	}

	// A review's ref can be fetched, but doesn't make its commits the remote's.
	review := p.commitAsColleague("feature", "CODEOWNERS")
	w.git("-C", p.origin, "update-ref", "refs/pull/7/head", review)
	w.git("-C", p.origin, "update-ref", "refs/heads/feature", review+"^")
	p.wantRejected("git fetch -q origin pull/7/head:review; git push origin review", `protected path "CODEOWNERS"`)

	log, err := os.ReadFile(filepath.Join(w.home.Sandbox(p.box), "audit.jsonl"))
	check(t, err)
	w.contains("the audit log", string(log), "refs/heads/work created at", `"reason":"protected_branch"`,
		`"reason":"force_push"`, `"reason":"protected_path"`)
	if found := w.run("grep", "-rl", gitPassword, string(w.home)); found.code != 1 {
		t.Errorf("the password was stored: %v", found)
	}

	// The user may override the policy, also for a stopped sandbox.
	p.mustPass("commit .github/workflows/ci.yml")
	w.foundry("stop", p.box)
	before := p.refs()
	w.contains("a dry run", w.foundry("push", p.box, "--dry-run"), "1 new commit", "would refuse", "ci.yml")
	w.contains("a push with no answer", w.try("push", p.box).stderr, "ci.yml", "--yes")
	w.contains("a push that would lose commits", w.try("push", p.box, "--branch", "feature", "--yes").stderr, "--force")
	w.equal("the origin's refs", p.refs(), before)
	w.contains("the user's push", w.try("push", p.box, "--yes").stderr, "remote: welcome to the forge")

	// What it created stays its own through the trash.
	w.foundry("destroy", p.box)
	w.foundry("restore", p.box)
	p.wantPushed("work")
	p.mustPass("commit d.txt; git push origin work work:second")

	w.git("config", "--global", "credential.helper",
		"!f() { echo "+gitPassword+" >&2; echo username=me; echo password=wrong; }; f")
	r := w.try("exec", p.box, "--", "git", "fetch")
	if r.code == 0 || !strings.Contains(r.stderr, "Authentication failed") || strings.Contains(r.stderr, gitPassword) {
		t.Errorf("a fetch with a bad login: %v", r)
	}
}

// The checkout alone knows how to reach its origin, which starts out empty.
func TestPushOverSSH(t *testing.T) {
	w := newWorld(t)
	url, ssh := w.serveSSH()
	checkout, p := w.repo("app"), pushFixture{w, "box", w.path("forge/app.git")}
	w.git("init", "-q", "--bare", p.origin)
	w.git("clone", "-q", "--bare", w.repo("lib"), w.path("forge/lib.git"))
	w.git("-C", checkout, "remote", "add", "origin", url+p.origin)
	w.git("-C", checkout, "config", "core.sshCommand", ssh)
	w.configure("git: {read: [%q]}", "127.0.0.1"+w.path("forge/*"))
	w.create(checkout, "work", "--name", p.box)

	p.mustPass("commit a.txt; git push")
	p.wantPushed("work")
	w.git("-C", checkout, "push", "-q", "origin", "main")
	newest := p.commitAsColleague("main", "new.txt")
	w.equal("origin/main", p.mustPass("git fetch -q; git rev-parse origin/main"), newest)
	p.wantRejected("git pull -q --rebase origin main; git push "+url+p.origin+" HEAD:main", "default branch")
	p.mustPass("git push --force-with-lease; git clone -q " + url + w.path("forge/lib.git") + " /tmp/lib")
	p.wantPushed("work")
	p.wantRejected("cd /tmp/lib; git push origin HEAD:mine", "may push only to its own origin")
}

func TestPushToCheckoutWithNoOrigin(t *testing.T) {
	w := newWorld(t)
	checkout := w.repo("app")
	w.in(checkout).must("sh", "-ec", `git config receive.denyCurrentBranch updateInstead
		git -c protocol.file.allow=always submodule -q add "$1" lib; git commit -qm lib
		git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; git add .; git commit -qm lfs
		git worktree add -q -b work ../linked
		echo private >README.md; git stash -q`, "sh", w.repo("lib"))
	p := pushFixture{w, "box", checkout}
	w.create(checkout, "work", "--name", p.box)
	p.wantRejected("commit a.txt; git push origin HEAD:main", "main is checked out")
	p.wantRejected("git push", "branch is currently checked out")
	p.mustPass("git push origin HEAD:added")
	p.wantPushed("added")

	t.Log("large files go both ways")
	p.mustPass("echo large >a.bin; git add a.bin; git commit -qm large; git push origin HEAD:added")
	w.equal("the pushed file", w.in(checkout).must("sh", "-c", "git show added:a.bin | git lfs smudge"), "large")
	w.equal("the fetched file",
		p.mustPass(`git clone -q -b added "$(git remote get-url origin)" /tmp/app; cat /tmp/app/a.bin`), "large")

	t.Log("a submodule's origin is served for fetching")
	w.in("lib").must("sh", "-ec", commitFunc+"commit new.txt")
	w.equal("the submodule's origin/main", p.mustPass("cd lib; git fetch -q; git rev-parse origin/main"),
		w.git("-C", "lib", "rev-parse", "main"))
	p.wantRejected("cd lib; git push origin HEAD:refs/heads/mine", "may push only to its own origin")

	t.Log("another sandbox gets what was pushed, and nothing else")
	pushed := p.mustPass("git rev-parse HEAD")
	p.wantRejected("commit CODEOWNERS; git push origin HEAD:added", `protected path "CODEOWNERS"`)
	refused := p.mustPass("git rev-parse HEAD")
	unpushed := p.mustPass("commit private.txt; git rev-parse HEAD")
	w.equal("the host's copy", w.git("-C", w.status(p.box).Worktree, "rev-parse", "HEAD"), unpushed)
	other := pushFixture{w, "other", checkout}
	w.create(checkout, "mine", "--name", other.box)
	other.mustPass("git fetch -q origin " + pushed + "; git fetch -q origin '+refs/*:refs/all/*'")
	refs := other.mustPass("git ls-remote; git for-each-ref")
	if strings.Count(refs, "foundry/") != strings.Count(refs, "foundry/target\n") || strings.Contains(refs, unpushed) {
		t.Errorf("its refs show the first sandbox's:\n%s", refs)
	}
	for _, id := range []string{refused, unpushed, w.git("-C", checkout, "rev-parse", "stash")} {
		other.wantRejected("if git cat-file -e "+id+" || git -c protocol.version=0 fetch origin "+id+"; "+
			"then exit 0; fi; git fetch origin "+id, "not our ref")
	}
}
