//go:build acceptance

package acceptance

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

// TestEngineSet is what has to work on every engine, under every runtime and with both kinds of files, so it never
// looks at a sandbox's worktree on the host. scripts/test-engines runs it on each. Its parts share one new home, in
// which the first of them proves the engine's isolation.
func TestEngineSet(t *testing.T) {
	w := newBareWorld(t)
	for _, name := range []string{"FILES", "RUNTIME", "RESOURCES_MEMORY", "RESOURCES_PIDS"} {
		if value := os.Getenv("FOUNDRY_" + name); value != "" {
			w.setenv("FOUNDRY_"+name, value)
		}
	}
	w.admitServices()
	w.setenv("PAYMENTS_KEY", realKey)
	const config = "credentials: [{env: PAYMENTS_KEY, hosts: [pay.test]}]"
	site := w.serveHosts(reply("paid"), config, "pay.test", "other.test")
	w.repo("plain")
	w.project("shop", "README.md", "hello\n", "index.html", "from the service\n", ".foundry.yaml", `
services:
  web:
    image: `+testImage+`
    command: [python3, -m, http.server, "8000", -d, /srv]
    volumes: ["./index.html:/srv/index.html"]
    stop_signal: SIGKILL
    healthcheck: {test: "curl -fs http://localhost:8000", interval: 1s, retries: 200}`)
	w.in("shop").must("sh", "-ec", "git clone -q --bare . ../origin.git; git remote add origin $PWD/../origin.git")
	w.write("notes.txt", "copied\n")
	// A rootless engine can write only its own user's files.
	socket, err := os.Stat(strings.TrimPrefix(engineAddress(), "unix://"))
	check(t, err)
	if owner := int(socket.Sys().(*syscall.Stat_t).Uid); owner != 0 && owner != os.Getuid() {
		w.runAsUser(owner)
	}
	for name, part := range map[string]func(*world){
		"MainJob": testMainJob, "Containment": func(w *world) { testContainment(w, site) }, "Trash": testTrash,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			view := *w
			view.t, view.closers = t, nil
			part(&view)
		})
	}
}

const realKey = "real-value-of-the-key"

func testMainJob(w *world) {
	made := w.try("new", w.path("shop"), "work", "--name", "job")
	if made.code != 0 || strings.Contains(made.stderr, "warning:") {
		w.t.Fatal(made)
	}
	about := decode[struct{ Status, Root, Runtime string }](w, w.foundry("status", "job", "--json"))
	w.equal("its status", fmt.Sprint(about), fmt.Sprintf("{running writable %s}", os.Getenv("FOUNDRY_RUNTIME")))
	const served = "curl -fsS http://web:8000"
	w.equal("the service", w.sh("job", served), "from the service")
	w.equal("an exit code", fmt.Sprint(w.try("exec", "job", "--", "sh", "-c", "exit 7").code), "7")
	w.equal("stdin", w.must("sh", "-c", `echo typed | "$0" exec job -- cat`, w.bin), "typed")

	w.foundry("cp", w.path("notes.txt"), "job:notes.txt")
	w.sh("job", "sudo touch /usr/local/bin/added; git add .; git commit -qm notes; git push -q; echo more >>README.md")
	w.equal("what was pushed", w.git("-C", w.path("origin.git"), "show", "work:notes.txt"), "copied")
	w.contains("the diff", w.foundry("diff", "job"), "+copied", "+more")

	w.foundry("stop", "job")
	w.equal("its status", w.status("job").Status, "stopped")
	w.contains("the diff of a stopped one", w.foundry("diff", "job"), "+copied", "+more")
	w.equal("after a start", w.sh("job", "git commit -qam more; "+served), "from the service")
	w.in("shop").foundry("merge", "job")
	w.equal("what was merged", w.readFile("shop/README.md")+w.readFile("shop/notes.txt"), "hello\nmore\ncopied\n")
}

func testContainment(w *world, site *server) {
	// On every address of the test namespace, as a careless service would be.
	listener, err := net.Listen("tcp", ":0")
	check(w.t, err)
	service := w.newServer(reply("host"))
	defer service.Close()
	check(w.t, service.Listener.Close())
	service.Listener = listener
	service.Start()
	w.equal("the control", w.must("curl", "-fsS", fmt.Sprint("http://localhost:", service.port())), "host")

	box := w.create(w.path("plain"), "--name", "held")
	// Without the proxy, the name has to be looked up first.
	const pay = `for bypass in '' '*'; do
		curl -fsS --noproxy "$bypass" -H "Authorization: Bearer $PAYMENTS_KEY" https://pay.test; done`
	w.equal("a listed host", w.sh("held", pay), "paidpaid")
	w.equal("the key that it got", site.last(w).Header.Get("Authorization"), "Bearer "+realKey)
	w.wantUnreachable(box, "https://other.test")
	for _, host := range []string{"localhost", w.engine().hostAddress(box)} {
		w.wantUnreachable(box, fmt.Sprintf("http://%s:%d", host, service.port()))
	}
	w.equal("the requests that arrived", fmt.Sprint(len(site.requests()), len(service.requests())), "2 1")
	w.equal("its IPv6 links", w.sh("held", "grep -vs ' lo$' /proc/net/if_inet6 || true"), "")
	// This proves the isolation afresh, and looks at privileges, mounts, secrets and DNS from inside.
	w.equal("what doctor finds", w.doctor("held", "--containment"), "")

	runtime := cmp.Or(os.Getenv("FOUNDRY_RUNTIME"), "the usual one")
	underGVisor := w.sh("held", "dmesg 2>/dev/null | grep -c 'Starting gVisor' || true") == "1"
	w.equal("gVisor's kernel under "+runtime, fmt.Sprint(underGVisor), fmt.Sprint(runtime == "runsc"))
	refusal := w.with("FOUNDRY_RUNTIME", "missing").mustFail("new", w.path("plain"))
	w.contains("a runtime that is missing", refusal,
		map[bool]string{false: `no runtime "missing"`, true: `RuntimeClass "missing" not found`}[*onCluster])

	w.sh("held", "setsid sleep 601 >/dev/null 2>&1 &")
	const ticker = "(setsid sh -c 'while :; do echo >>/tmp/ticks; sleep 0.05; done' &); sleep 600"
	w.equal("a time-out", fmt.Sprint(w.try("exec", "held", "--timeout", "1s", "--", "sh", "-c", ticker).code), "124")
	w.equal("what outlived it", w.sh("held", "pgrep -f 'tmp/tick[s]' || true"), "")
	w.equal("the programs that it spared", w.sh("held", "pgrep -cf 'slee[p] 601' || true"), "1")
}

func testTrash(w *world) {
	before := w.createWithWork(w.path("plain"))
	w.contains("the work", before, "rebase in progress", "transcript", "./.env.local", "./empty")
	w.foundry("checkpoint", "box", "good")
	w.sh("box", "echo spoiled >staged.txt; rm run.sh")
	if os.Getenv("FOUNDRY_RESOURCES_PIDS") == "0" {
		// An engine without cgroups can't pause it.
		w.contains("a rewind", w.try("rewind", "box", "good").stderr, "`foundry stop box` first")
		w.foundry("stop", "box")
	}
	w.foundry("rewind", "box", "good")
	w.equal("a sandbox that was rewound", w.sh("box", fingerprint), before)
	w.foundry("destroy", "box")
	for _, kind := range []string{"container", "network", "volume"} {
		for _, left := range w.engine().owned(kind) {
			if left.sandbox == "box" {
				w.t.Errorf("destroy left the %s %s", kind, left.id)
			}
		}
	}
	w.foundry("restore", "box")
	w.equal("a sandbox that was restored", w.sh("box", fingerprint), before)
}
