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

// prune runs prune, and returns the kinds of what it took, sorted.
func (w *world) prune(flags ...string) string {
	w.t.Helper()
	type report struct {
		Items []struct{ Kind, Result string }
	}
	var kinds []string
	for _, item := range decode[report](w, w.foundry(append([]string{"prune", "--json"}, flags...)...)).Items {
		kinds = append(kinds, item.Kind+":"+item.Result)
	}
	slices.Sort(kinds)
	return strings.Join(kinds, " ")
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
	w.must("docker", "rm", "--force", boxes["no-container"].Container)
	w.eventually("its gateway to end", func() bool { return !slices.Contains(w.gateways(), boxes["no-container"].GatewayPID) })
	check(t, os.Remove(w.home.Path("sandboxes/no-state/state.json")))
	w.create(w.repo("unused"), "--name", "unused")
	w.foundry("destroy", "--purge", "unused")
	w.git("--git-dir", w.glob("repos/app-*/work.git")[0], "branch", "foundry/stray", boxes["running"].Base)

	labels := func(home string) []string {
		return []string{"--label=dev.foundry.home=" + home, "--label=dev.foundry.id=0123", "--label=dev.foundry.name=lost"}
	}
	container := func(labels ...string) string {
		return w.must("docker", slices.Concat([]string{"create", "--network=none"}, labels, []string{testImage, "true"})...)
	}
	container(labels(w.home.ID())...)
	w.must("docker", append([]string{"volume", "create"}, labels(w.home.ID())...)...)
	w.must("docker", append([]string{"network", "create", "--internal", "lost-" + w.home.ID()}, labels(w.home.ID())...)...)
	bystanders := []string{container(), container(labels("another-" + w.home.ID())...)}
	w.atEnd(func() { w.must("docker", append([]string{"rm"}, bystanders...)...) })
	w.must("docker", "commit", "--change", "LABEL dev.foundry.image="+w.home.ID(), bystanders[0], "foundry-sandbox:"+w.home.ID())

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
	direct := w.with("DOCKER_HOST", os.Getenv("DOCKER_HOST"))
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

func TestAgeFiltersSpareWhatIsInUse(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.create(repo, "--name", "idle")
	w.create(repo, "--name", "working", "--", "sleep", "600")
	w.create(repo, "--name", "held")
	w.create(repo, "--name", "finished", "--", "true")
	w.eventually("the command to end", func() bool { return len(w.glob("sandboxes/finished/guest/home/.foundry/exit-code")) == 1 })
	held := w.start(w.command(w.bin, "exec", "held", "--", "sh", "-c", "echo here; exec sleep 600"))
	w.eventually("the command to start", func() bool { return held.stdout.String() == "here\n" })
	// As from cron: no variable but the home, not even PATH or DOCKER_HOST.
	cron := func(flags ...string) result {
		return w.run("env", append([]string{"-i", "FOUNDRY_HOME=" + string(w.home), w.bin, "destroy-all", "--yes"}, flags...)...)
	}

	recent := cron("--idle", "1h")
	w.contains("with recent activity", recent.stderr, "nothing to destroy in "+string(w.home))
	w.eventually("the idle ones to go", func() bool {
		r := cron("--idle", "1ms")
		if r.code != 0 {
			t.Fatal(r)
		}
		w.contains("the report", r.stdout, "skipped working: it is busy running sleep", "skipped held: it is attached, or running a command")
		return w.foundry("list", "--quiet") == "held\nworking"
	})

	w.foundry("destroy", "held")
	held.wait()
}

func TestPruneKeepsTheImageWithTheConfiguredPackages(t *testing.T) {
	w := newWorld(t)
	w.setenv("FOUNDRY_IMAGE", w.image("ln -s /bin/true /usr/local/bin/apt-get"))
	w.configure("packages: [jq]\nbuild: {network: none}")
	w.create(w.repo("app"), "--name", "box")
	w.foundry("destroy", "--purge", "box")

	w.equal("while the config asks for it", w.prune("--yes"), "mirror:removed")
	w.configure("packages: [tree]")
	w.equal("once it doesn't", w.prune("--yes"), "image:removed")
}
