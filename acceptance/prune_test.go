//go:build acceptance

package acceptance

import (
	"slices"
	"strings"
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

func TestAgeFiltersSpareWhatIsInUse(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.create(repo, "--name", "idle")
	w.create(repo, "--name", "working", "--", "sleep", "600")
	w.create(repo, "--name", "held")
	w.create(repo, "--name", "finished", "--", "true")
	w.eventually("the command to end", func() bool {
		return len(w.glob("sandboxes/finished/guest/home/.foundry/exit-code")) == 1
	})
	held := w.start(w.command(w.bin, "exec", "held", "--", "sh", "-c", "echo here; exec sleep 600"))
	w.eventually("the command to start", func() bool { return held.stdout.String() == "here\n" })
	// As from cron: no variable but the home, not even PATH or DOCKER_HOST.
	cron := func(flags ...string) result {
		args := []string{"-i", "FOUNDRY_HOME=" + string(w.home), w.bin, "destroy-all", "--yes"}
		return w.run("env", append(args, flags...)...)
	}

	recent := cron("--idle", "1h")
	w.contains("with recent activity", recent.stderr, "nothing to destroy in "+string(w.home))
	w.eventually("the idle ones to go", func() bool {
		r := cron("--idle", "1ms")
		if r.code != 0 {
			t.Fatal(r)
		}
		w.contains("the report", r.stdout, "skipped working: it is busy running sleep",
			"skipped held: it is attached, or running a command")
		return w.foundry("list", "--quiet") == "held\nworking"
	})

	w.foundry("destroy", "held")
	held.wait()
}

func TestPruneKeepsTheImageWithTheConfiguredPackages(t *testing.T) {
	w := newWorld(t)
	w.setenv("FOUNDRY_IMAGE", w.engine().buildImage("ln -s /bin/true /usr/local/bin/apt-get"))
	w.configure("packages: [jq]\nbuild: {network: none}")
	w.create(w.repo("app"), "--name", "box")
	w.foundry("destroy", "--purge", "box")

	w.equal("while the config asks for it", w.prune("--yes"), "mirror:removed")
	w.configure("packages: [tree]")
	w.equal("once it doesn't, with its opened copy", w.prune("--yes"), "image:removed image:removed")
}
