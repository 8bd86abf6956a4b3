//go:build acceptance

package acceptance

import (
	"fmt"
	"path/filepath"
	"testing"
)

// released returns a view of w that runs the last release.
func (w *world) released() *world {
	w.t.Helper()
	view := *w
	bin, err := filepath.EvalSymlinks(w.tool("released-foundry"))
	check(w.t, err)
	view.bin = bin
	return &view
}

func TestWhatTheReleaseMadeGoesOnWorking(t *testing.T) {
	w := newBareWorld(t)
	site := w.serve(reply("site"))
	w.configure("network: {connect_to: {site.test: %q}}", site.addr())
	repo, old := w.repo("app"), w.released()
	names := []string{"running", "stopped", "trashed"}
	for _, name := range names {
		old.create(repo, "--name", name, "--allow", "site.test", "--", "sleep", "600")
		old.sh(name, `echo old >`+name+`; git add .; git commit -qm old; echo early >draft; echo note >~/note`)
		old.foundry("checkpoint", name, "early")
		old.sh(name, "echo later >draft")
	}
	gateway := old.status("running").GatewayPID
	old.foundry("stop", "stopped")
	old.foundry("destroy", "trashed")
	orphan := w.engine().createOrphan(old.status("running").Container)
	w.equal("the orphan", w.engine().state(orphan), "created")

	boxes := w.list()
	w.equal("the list", fmt.Sprint(len(boxes), " ", boxes[0].Status, " ", boxes[1].Status), "2 running stopped")
	w.foundry("prune", "--yes")
	w.equal("the release's orphan", w.engine().state(orphan), "")
	w.foundry("restore", "trashed")
	for _, name := range names {
		const look = `echo $(git log -1 --format=%s; cat draft ~/note; curl -fsS http://site.test)`
		w.equal("the work of "+name, w.sh(name, look), "old later note site")
		w.foundry("rewind", name, "early")
		w.equal("its checkpoint", w.sh(name, look), "old early note site")
		w.sh(name, "echo new >>"+name+"; git commit -qam new; git fetch -q")
		w.contains("its diff", w.foundry("diff", name), "+old", "+new", "+early")
		w.in(repo).foundry("merge", name)
		w.equal("what was merged", w.must("cat", filepath.Join(repo, name)), "old\nnew")
	}
	w.equal("the gateway", fmt.Sprint(w.status("running").GatewayPID), fmt.Sprint(gateway))
	w.contains("the command", w.sh("running", "pgrep -a sleep"), "sleep 600")
	w.equal("a fork", w.sh(decode[sandbox](w, w.foundry("fork", "running", "--json")).Name, "cat draft"), "early")
	w.foundry("destroy-all", "--yes")
	w.wantNothingLeft()
	w.foundry("restore", "running")
	w.equal("the work, once more", w.sh("running", "cat running"), "old\nnew")
}

func TestTheReleaseLeavesANewerSandboxAlone(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	path := w.home.Path("sandboxes", box.Name, "state.json")
	before := w.must("cat", path)
	w.contains("the release", w.released().mustFail("destroy", box.Name), "newer_format: ")
	w.released().try("stop", box.Name)
	w.equal("state.json", w.must("cat", path), before)
}
