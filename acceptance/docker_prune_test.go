//go:build acceptance

package acceptance

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAContainerWithTheSameNameFromAnotherHomeIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	box := w.create(repo, "--name", "box")
	home := w.must("docker", "inspect", "--format", `{{index .Config.Labels "dev.foundry.home"}}`, box.Container)
	namesake := w.must("docker", "run", "--detach", "--network=none", "--label=dev.foundry.home="+home,
		"--label=dev.foundry.name=box", "--label=dev.foundry.id=0123456789ab", testImage, "sleep", "600")
	defer w.run("docker", "rm", "--force", namesake)
	w.must("docker", "pause", namesake)
	untouched := func(by string) {
		w.equal("after "+by, w.run("docker", "inspect", "--format", "{{.State.Status}}", namesake).stdout, "paused\n")
	}

	w.foundry("checkpoint", "box", "saved")
	w.foundry("rewind", "box", "saved")
	untouched("a rewind")
	w.foundry("destroy", "box")
	untouched("a destroy")
	if r := w.try("new", repo, "--name", "box", "--wd", "missing"); r.code == 0 {
		t.Fatal(r)
	}
	untouched("a failed new")

	w.foundry("restore", "box")
	backups := w.glob("repos/*/work.git/worktrees/box/*.json")
	for _, record := range append(backups, w.home.Path("sandboxes/box/state.json")) {
		check(t, os.Remove(record))
	}
	w.foundry("destroy", "box")
	untouched("the destroy of a sandbox that has lost its record")
	if left := w.engine().owned("container"); len(left) != 1 {
		t.Errorf("the containers are %q, want the namesake alone", left)
	}
}

func TestPruneTakesOrphansAndNothingElse(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	boxes := map[string]sandbox{}
	for _, name := range []string{"running", "stopped", "no-container", "no-state"} {
		boxes[name] = w.create(repo, "--name", name)
		w.sh(name, "echo "+name+" >draft")
	}
	w.foundry("stop", "stopped")
	w.must("docker", "rm", boxes["stopped"].Container) // as `docker system prune` does
	w.engine().remove(boxes["no-container"].Container)
	w.eventually("its gateway to end", func() bool {
		return !slices.Contains(w.gateways(), boxes["no-container"].GatewayPID)
	})
	check(t, os.Remove(w.home.Path("sandboxes/no-state/state.json")))
	w.create(w.repo("unused"), "--name", "unused")
	w.foundry("destroy", "--purge", "unused")
	w.git("--git-dir", w.glob("repos/app-*/work.git")[0], "branch", "foundry/stray", boxes["running"].Base)

	labels := func(home string) []string {
		const label = "--label=dev.foundry."
		return []string{label + "home=" + home, label + "id=0123", label + "name=lost"}
	}
	container := func(labels ...string) string {
		return w.must("docker",
			slices.Concat([]string{"create", "--network=none"}, labels, []string{testImage, "true"})...)
	}
	container(labels(w.home.ID())...)
	w.must("docker", append([]string{"volume", "create"}, labels(w.home.ID())...)...)
	w.must("docker",
		append([]string{"network", "create", "--internal", "lost-" + w.home.ID()}, labels(w.home.ID())...)...)
	bystanders := []string{container(), container(labels("another-" + w.home.ID())...)}
	w.atEnd(func() { w.must("docker", append([]string{"rm"}, bystanders...)...) })
	w.must("docker", "commit", "--change", "LABEL dev.foundry.image="+w.home.ID(), bystanders[0],
		"foundry-sandbox:"+w.home.ID())

	want := "branch:X container:X image:X mirror:X network:X sandbox:X volume:X"
	w.equal("the dry run", w.prune("--dry-run"), strings.ReplaceAll(want, "X", "would_remove"))
	if r := w.try("prune"); r.code != 2 {
		t.Errorf("with no terminal and no --yes: %s", r)
	}
	w.equal("the prune", w.prune("--yes"), strings.ReplaceAll(want, "X", "removed"))
	w.equal("a second prune", w.prune("--yes"), "")
	w.equal("the sandboxes", w.foundry("list", "--quiet"), "no-container\nrunning\nstopped")
	w.equal("a sandbox that exec repairs", w.sh("no-container", "cat draft"), "no-container")
	w.must("docker", append([]string{"inspect"}, bystanders...)...)

	w.equal("--stopped", w.prune("--yes", "--stopped"), "sandbox:removed")
	for _, name := range []string{"stopped", "no-state"} {
		w.foundry("restore", name)
		w.equal("pruned work", w.sh(name, "cat draft"), name)
	}
	w.foundry("destroy-all", "--yes")
	w.prune("--yes", "--trash")
	w.equal("what an emptied trash leaves", strings.Join(append(w.glob("trash/*"), w.glob("repos/*")...), " "), "")
}

func TestCleanupLeavesASandboxBeingMade(t *testing.T) {
	w := newWorld(t)
	var hold atomic.Bool
	arrived, proceed := make(chan struct{}), make(chan struct{})
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(rw, r)
		if strings.HasSuffix(r.URL.Path, "/networks/create") && hold.CompareAndSwap(true, false) {
			close(arrived)
			<-proceed
		}
	})
	repo := w.repo("app")
	w.create(repo, "--name", "warm")
	w.foundry("destroy", "--purge", "warm")
	w.foundry("prune", "--yes")
	direct := w.with("DOCKER_HOST", engineAddress())
	hold.Store(true)
	making := w.start(w.command(w.bin, "new", repo, "--name", "box"))
	<-arrived

	taken := direct.prune("--yes", "--stopped")
	direct.foundry("destroy-all", "--yes")
	close(proceed)

	w.equal("what prune took", taken, "")
	if r := making.wait(); r.code != 0 {
		t.Fatal(r)
	}
	w.equal("the sandbox", w.sh("box", "cat README.md"), "hello")
}
