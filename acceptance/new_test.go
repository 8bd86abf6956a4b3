//go:build acceptance

package acceptance

import (
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestNewReportsTheSandbox(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	url := w.remote(repo)
	before := time.Now().Add(-time.Second)

	box := w.create(url, "feature")

	w.equal("the fields", strings.Join([]string{box.Name, box.Status, box.Branch, box.NetworkMode}, " "),
		"app-feature running feature limited")
	w.contains("the repo", box.Repo, "owner/app")
	w.equal("the base", box.Base, w.in(repo).git("rev-parse", "feature"))
	w.equal("the worktree", box.Worktree, w.home.Worktree(box.Name))
	w.equal("the host's branch", w.in(box.Worktree).git("branch", "--show-current"), "foundry/app-feature")
	w.equal("the home's mode", w.must("stat", "-c", "%a", string(w.home)), "700")
	pool := netip.MustParsePrefix(w.must("printenv", "FOUNDRY_NETWORK_POOL"))
	if !pool.Overlaps(netip.MustParsePrefix(box.Subnet)) {
		t.Errorf("the subnet %s is not from %s", box.Subnet, pool)
	}
	if box.ID == "" || box.GatewayPID == 0 || box.CreatedAt.Before(before) {
		t.Errorf("incomplete: %+v", box)
	}
	if status, list := w.status(box.Name), w.list(); status != box || len(list) != 1 || list[0] != box {
		t.Errorf("new gave %+v\nstatus gave %+v\nlist gave %+v", box, status, list)
	}
}

func TestEverySpellingOfARepository(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	url := w.remote(repo)
	// GitHub is played by the server on loopback, and ssh by a local shell.
	w.git("config", "--global", "url."+strings.TrimSuffix(url, "owner/app")+".insteadOf", "https://github.com/")
	w.setenv("GIT_SSH_VARIANT", "simple")
	w.setenv("GIT_SSH_COMMAND", `run() { cd '`+w.path("remotes")+`' && eval "$2"; }; run`)
	for _, c := range []struct{ dir, spelling string }{
		{".", url + ".git"},
		{".", url + "/"},
		{".", "owner/app"},
		{".", "git@localhost:owner/app.git"},
		{".", "ssh://git@localhost" + w.path("remotes/owner/app.git")},
		{".", "file://" + repo},
		{".", "app"},
		{"remotes", "owner/app.git"},
		{"app", "."},
	} {
		box := w.in(c.dir).create(c.spelling)
		w.equal(c.spelling, w.sh(box.Name, "cat README.md; git status --porcelain"), "hello")
	}
	w.equal("no REPO", w.sh(w.in("app/src").create().Name, "cat app.txt ../README.md"), "app\nhello")
}
