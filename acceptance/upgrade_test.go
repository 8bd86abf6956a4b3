//go:build acceptance

package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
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
	w.git("-C", repo, "commit", "-q", "--allow-empty", "-m", "moved")
	for _, name := range names {
		const look = `echo $(git log -1 --format=%s; cat draft ~/note; curl -fsS http://site.test)`
		w.equal("the work of "+name, w.sh(name, look), "old later note site")
		w.foundry("rewind", name, "early")
		w.equal("its checkpoint", w.sh(name, look), "old early note site")
		w.sh(name, "echo new >>"+name+"; git commit -qam new; git fetch -q")
		w.contains("its update", w.foundry("update", name), "Rebased")
		w.contains("its diff", w.foundry("diff", name), "+old", "+new", "+early")
		w.in(repo).foundry("merge", name)
		w.equal("what was merged", w.must("cat", filepath.Join(repo, name)), "old\nnew")
	}
	w.equal("the gateway", fmt.Sprint(w.status("running").GatewayPID), fmt.Sprint(gateway))
	w.contains("the command", w.sh("running", "pgrep -a sleep"), "sleep 600")
	w.equal("a fork", w.sh(decode[sandbox](w, w.foundry("fork", "running", "--json")).Name, "cat draft"), "early")
	w.foundry("cp", w.write("brought", "brought"), "running:~/")
	w.foundry("rebuild", "running", "--env", "MORE=more")
	const look = "echo $(cat draft ~/brought; curl -fsS http://site.test) $MORE; test ! -w /usr"
	w.equal("after a rebuild", w.sh("running", look), "early broughtsite more")
	w.foundry("destroy-all", "--yes")
	w.wantNothingLeft()
	w.foundry("restore", "running")
	w.equal("the work, once more", w.sh("running", "cat running"), "old\nnew")
}

// The release's containers have a shell as their main process, and a running one keeps its old gateway.
func TestCommandsRunInWhatTheReleaseMade(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(w, old *world){
		"running": func(w, _ *world) {
			w.equal("the output so far", w.foundry("logs", "box"), "begun")
			w.equal("its screen", fmt.Sprint(decode[peeked](w, w.foundry("peek", "box", "--json"))),
				"{[begun] 160 48 true}")
			w.wantExit(w.try("wait", "box", "--timeout", "100ms"), 124)
			term := w.terminal("attach", "box")
			term.expect("begun")
			term.finish(keyDetach)
			wantExecToWork(w)

			w.killGateways()
			w.foundry("start", "box")
			w.equal("a site, through a new gateway", w.sh("box", "curl -fsS http://site.test"), "site")
			w.sh("box", "touch ~/go")
			w.wantExit(w.try("wait", "box", "--json"), 1, `"exit_code": 5`)
			w.contains("the whole output", w.foundry("logs", "box"), "begun\nended")
		},
		"stopped": func(w, old *world) {
			old.foundry("stop", "box")
			w.equal("the output", w.foundry("logs", "box"), "begun")
			w.wantExit(w.try("wait", "box", "--json"), 1, `"state": "killed"`)
			w.contains("the diff", w.foundry("diff", "box"), "+idea")
			w.equal("the status after those", w.status("box").Status, "stopped")
			w.terminal("attach", "box").prompt("box").finish(keyDetach)
			wantExecToWork(w)
		},
		"trashed": func(w, old *world) {
			old.foundry("destroy", "box")
			w.foundry("restore", "box")
			w.terminal("attach", "box").prompt("box").finish(keyDetach)
			wantExecToWork(w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newBareWorld(t)
			w.configure("network: {connect_to: {site.test: %q}}", w.serve(reply("site")).addr())
			old := w.released()
			const command = "echo idea >draft; echo begun; until [ -e ~/go ]; do sleep 0.1; done; echo ended; exit 5"
			old.create(w.repo("app"), "--name", "box", "--allow", "site.test", "--", "sh", "-c", command)
			w.eventually("the command", func() bool { return old.foundry("logs", "box") == "begun" })

			test(w, old)

			w.equal("doctor's complaints", w.doctor("box"), "")
			w.foundry("stop", "box")
			w.equal("the container", w.engine().state(w.status("box").Container), "exited")
			w.foundry("start", "box")
			w.equal("the work after a restart", w.sh("box", "cat draft; curl -fsS http://site.test"), "idea\nsite")
		})
	}
}

// wantExecToWork tries each ability of exec in the sandbox "box".
func wantExecToWork(w *world) {
	cat := w.command(w.bin, "exec", "box", "--cwd", "src", "-e", "WORD=err", "--",
		"sh", "-c", "cat - app.txt; echo $WORD >&2; exit 7")
	cat.Stdin = strings.NewReader("in\n")
	r := w.start(cat).wait()
	w.equal("the exit code and streams", fmt.Sprint(r.code, " ", r.stdout, r.stderr), "7 in\napp\nerr\n")
	w.wantExit(w.try("exec", "box", "--", "no-such-program"), 127)
	w.wantExit(w.try("exec", "box", "--sandbox", "read-only", "--", "sh", "-c", "cat draft; touch new"),
		1, "idea", "Read-only")

	const trap = "trap 'exit 41' INT; echo ready; while :; do sleep 0.1; done"
	p := w.start(w.command(w.bin, "exec", "box", "--", "sh", "-c", trap))
	w.eventually("the command", func() bool { return p.stdout.String() == "ready\n" })
	p.signal(syscall.SIGINT)
	w.wantExit(p.wait(), 41)

	const tree = "setsid sleep 601 & echo begun; sleep 602"
	w.wantExit(w.try("exec", "box", "--timeout", "2s", "--", "sh", "-c", tree), 124, "begun")
	w.equal("what outlived the time-out", w.try("exec", "box", "--", "pgrep", "-f", "sleep 60[12]").stdout, "")

	term := w.terminal("exec", "box", "--", "sh", "-c", "stty size; read -r word; echo got-$word")
	term.expect("30 100")
	term.finish("this\r")
	term.expect("got-this")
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
