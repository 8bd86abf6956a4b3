//go:build acceptance

package acceptance

import "testing"

func TestNoWritableMountHoldsWhatTheHostsGitObeys(t *testing.T) {
	w := newWorld(t)
	shop, other := w.repo("code/shop"), w.repo("other")
	w.in(shop).git("worktree", "add", "-q", w.path("linked"), "feature")
	w.write("dotfiles/readme", "")
	w.git("config", "--global", "includeIf.gitdir:/nowhere/.path", w.path("dotfiles/work.conf"))
	for _, pair := range [][2]string{
		{shop, "code"}, {shop, "code/shop/.git/hooks"}, {"linked", "code"}, {other, "dotfiles"},
	} {
		w.contains(pair[1], w.mustFail("new", w.path(pair[0]), "--mount", pair[1]+":/m"), "dangerous_mount: ", "git")
	}
	w.create(shop, "--name", "reader", "--mount", "code:/m:ro")
	w.contains("the mount second", w.mustFail("new", other, "--mount", "code:/m"), "dangerous_mount: ", shop)
	w.foundry("destroy", "reader")
	w.create(other, "--name", "writer", "--mount", "code:/m")
	w.contains("the source second", w.mustFail("new", shop), "dangerous_mount: ", "writer")
	w.contains("the source restored", w.mustFail("restore", "reader"), "dangerous_mount: ", "writer")
	w.foundry("destroy", "writer")
	w.equal("once the mount is gone", w.sh("reader", "cat README.md"), "hello")
	w.create(shop, "--mount", "code:/m", "--allow-dangerous-mount")
}

func TestNoBindSourceLiesWhereASandboxCanSwapIt(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.write("data/inner/file", "shared")
	w.write("private/file", "private")
	w.create(repo, "--name", "inner", "--mount", "data/inner:/m:ro")
	w.contains("the outer one second", w.mustFail("new", repo, "--mount", "data:/m"), "refused: ", "lies below")
	w.foundry("destroy", "inner")
	w.create(repo, "--name", "outer", "--mount", "data:/m")
	w.contains("a restore beside it", w.mustFail("restore", "inner"), "refused: ", "lies below")
	w.foundry("stop", "outer")
	readOnly := []string{"exec", "inner", "--sandbox", "read-only", "--", "cat", "/m/file"}
	w.equal("once that has stopped", w.foundry(readOnly...), "shared")
	w.must("sh", "-ec", "mv data/inner data/moved; ln -s ../private data/inner")
	w.contains("a read-only command after a swap", w.mustFail(readOnly...), "refused: ", "symlink")
}
