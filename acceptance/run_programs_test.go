//go:build acceptance

package acceptance

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// inHostTemp makes a folder at the top of the host's /tmp, with one file.
func (w *world) inHostTemp(name, content string) string {
	dir, err := os.MkdirTemp("/tmp", "fa-")
	check(w.t, err)
	w.t.Cleanup(func() { check(w.t, os.RemoveAll(dir)) })
	return w.write(filepath.Join(dir, name), content)
}

func TestRunHasAPrivateTemp(t *testing.T) {
	onlyOnLinux(t, "Seatbelt can't put one folder in place of another")
	w := newRunWorld(t)
	others := w.inHostTemp("try.sh", "echo the host has this")
	own := filepath.Dir(others) + "-own"
	w.wantExit(w.runConfined(fmt.Sprintf(`test "$TMPDIR" = /tmp; test ! -e %s
		cp /bin/true %s; %[2]s; echo kept >new.txt; mv new.txt src/; ! touch ../beside`, others, own)), 0, "Read-only")
	w.equal("the project's file", w.readFile("home/app/src/new.txt"), "kept\n")
	w.equal("the file in /tmp", w.readFile(own), "absent")
	w.wantExit(w.runConfined("test -e "+own), 1)

	w.wantExit(w.try("run", "--", "sh", others), 0, "the host has this")
	w.wantExit(w.runConfined("sh "+others+"; touch "+own, "--allow-read", others), 0, "the host has this")
	w.wantExit(w.runConfined(`touch "$TMPDIR/a"; sh `+others+"; touch "+own, "--allow-read", "/tmp"), 1, "Read-only")

	// Neither the repository nor its worktree lies beside the home.
	first, second := filepath.Dir(others), filepath.Dir(w.inHostTemp("other", ""))
	w.git("clone", "-q", ".", first+"/clone")
	w.git("-C", first+"/clone", "worktree", "add", "-q", second+"/tree")
	w.wantExit(w.in(second+"/tree/src").runConfined("git status --short --branch; touch new "+own), 0, "## tree")
	w.equal("the worktree's status", w.git("-C", second+"/tree", "status", "--short"), "?? src/new")
}

func TestRunTakesEveryFileRuleAsAFlag(t *testing.T) {
	w := newRunWorld(t)
	w.write("home/.aws/config", "region")
	w.write("home/.aws/credentials", "secret")
	w.wantExit(w.runConfined("! cat ~/.aws/config && touch README.md"), 0)
	w.wantExit(w.runConfined("cat ~/.aws/config && ! cat ~/.aws/credentials && ! touch README.md && touch other",
		"--allow-read", "~/.aws/config", "--deny-write", "*.md"), 0, "region")
	w.wantExit(w.runConfined("true", "--allow-read", "~/.aws/confg"), 2, "--allow-read", "confg")
}

func TestRunForwardsAPort(t *testing.T) {
	w := newRunWorld(t)
	// On macOS the command's port is one of the host's.
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	port := strconv.Itoa(probe.Addr().(*net.TCPAddr).Port)
	check(t, probe.Close())
	const serve = `import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("ready", flush=True)
while True:
    with server.accept()[0] as client:
        client.recv(4096)
        client.sendall(b"HTTP/1.0 200 OK\r\n\r\nfrom inside")`
	p := w.start(w.command(w.bin, "run", "--network", "none", "-p", "0:"+port, "--", "python3", "-c", serve, port))
	w.eventually("the server", func() bool { return p.stdout.String() != "" })
	said := regexp.MustCompile(`(127\.0\.0\.1:(\d+)) leads to port ` + port).FindStringSubmatch(p.stderr.String())
	if said == nil {
		t.Fatalf("the port is not named in %q", p.stderr.String())
	}
	w.equal("the reply", w.must("curl", "-fsS", said[1]), "from inside")
	w.wantExit(w.runConfined("touch ran", "-p", said[2]), 125, "can't forward port "+said[2], "already in use")
	w.wantExit(w.runConfined("touch ran", "-p", "53/udp"), 2, "only TCP")
	w.equal("the mark", w.readFile("home/app/ran"), "absent")
	p.signal(syscall.SIGTERM)
	w.wantExit(p.wait(), 143)
	w.wantExit(w.run("curl", "-fsS", said[1]), 7)
}

func TestRunTakesANetworkMode(t *testing.T) {
	w := newRunWorld(t)
	site := w.serve(reply("served"))
	local := fmt.Sprint("localhost:", site.port())
	w.configure("network: {allow: [%q]}", local)
	if r := w.runConfined("curl -fsS "+local, "--network", "none"); r.code == 0 || len(site.requests()) > 0 {
		t.Errorf("the server was reached: %v", r)
	}
	w.wantExit(w.runConfined("curl -fsS "+local), 0, "served")
	w.wantExit(w.runConfined("true", "--network", "none", "--allow", local), 2, "no effect")
}

func TestRunListsRefusedPortsOfLocalhost(t *testing.T) {
	onlyOnLinux(t, "on macOS they come from the system's log")
	w := newRunWorld(t)
	w.asOrdinaryUser()
	var servers []*server
	for _, name := range []string{"BLOCKING", "CURL", "ALLOWED", "OWN", "UDP", "SIX"} {
		servers = append(servers, w.serve(reply("served")))
		w.setenv(name, strconv.Itoa(servers[len(servers)-1].port()))
	}
	local := func(i int) string { return fmt.Sprint("localhost:", servers[i].port()) }
	w.write("home/app/try.py", `import os, socket
def at(name): return ("127.0.0.1", int(os.environ[name]))
assert socket.socket().connect_ex(at("BLOCKING"))
assert socket.socket().connect_ex(("127.0.0.1", 1))
assert socket.socket().connect_ex(at("OWN"))
with socket.create_server(at("OWN")): socket.create_connection(at("OWN"))
socket.socket(type=socket.SOCK_DGRAM).connect(at("UDP"))`)
	r := w.runConfined(`python3 try.py; curl -fsS localhost:$ALLOWED; curl -fsS localhost:$CURL`,
		"--json", "--allow", local(2))
	w.wantExit(r, 7, "served")
	answer := decode[struct{ Denials []struct{ Rule string } }](w, r.stdout)
	w.equal("the refusals", fmt.Sprint(answer.Denials), fmt.Sprintf("[{%s} {%s}]", local(0), local(1)))
	w.equal("the requests that were refused", fmt.Sprint(len(servers[1].requests())), "0")
	w.contains("the audit log", w.foundry("audit", "--run", "--denied"), local(0))
	w.wantExit(w.runConfined("curl -fsS "+local(1)), 7, "foundry: refused localhost", "foundry run --allow "+local(1))
	w.wantExit(w.runConfined("curl -s localhost:$OWN localhost:$CURL", "--network", "none"), 7, local(1), local(3))
	w.wantExit(w.runConfined(`curl -s "[::1]:$SIX"`), 7, local(5))
	w.wantExit(w.runConfined("true", "--allow", local(0), "-p", fmt.Sprint("0:", servers[0].port())), 2, "leads to")
}

// Both worked in the first release. A look at system calls would break the first, and Landlock the second.
func TestRunDisturbsNeitherConnectionsNorAnInnerSandbox(t *testing.T) {
	onlyOnLinux(t, "bubblewrap")
	w := newCloneWorld(t)
	w.write("home/clone/ticking.py", `import signal, socket
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
with socket.create_server(("127.0.0.1", 0)) as server:
    for _ in range(3000):
        with socket.create_connection(server.getsockname()) as client:
            client.send(b"x")
            server.accept()[0].close()
signal.setitimer(signal.ITIMER_REAL, 0)`)
	w.asOrdinaryUser()
	w.wantExit(w.runConfined("python3 ticking.py"), 0)
	const inner = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc "
	if w.run("sh", "-c", inner+inner+"true").code != 0 {
		t.Skip("bubblewrap can't start in bubblewrap here, as under Ubuntu's AppArmor profile")
	}
	w.wantExit(w.runConfined(inner+"git remote"), 0, "origin")
}

// kernelKnowsOwnSockets asks for the version of Landlock.
func (w *world) kernelKnowsOwnSockets() bool {
	return w.must("python3", "-c", "import ctypes; print(ctypes.CDLL(None).syscall(444, None, 0, 1) >= 9)") == "True"
}

// withoutCall is a view that runs programs as on a kernel without one system call: a filter answers it with ENOSYS.
func (w *world) withoutCall(number int) *world {
	const filter = `import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50026), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 == prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)
os.execvp(sys.argv[2], sys.argv[2:])`
	view := *w
	view.prefix = []string{"python3", "-c", filter, strconv.Itoa(number)}
	return &view
}

// The numbers of two system calls, which are the same on every CPU.
const moveMount, landlockCreateRuleset = 429, 444

const useManager = `import multiprocessing
with multiprocessing.Manager() as manager: manager.dict(a=1)["a"]`

func TestRunOpensOnlyTheCommandsOwnSockets(t *testing.T) {
	w := newRunWorld(t)
	// The host's sockets lie where the command can read, and where it can write.
	for _, name := range []string{"home/host.sock", "home/app/host.sock"} {
		listener, err := net.Listen("unix", w.path(name))
		check(t, err)
		t.Cleanup(func() { check(t, listener.Close()) })
	}
	const connect = `python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' `
	script := `try() { name=$1; shift; if "$@" 2>/dev/null; then echo $name; fi; }
		try own python3 -c '` + useManager + `'
		try readable ` + connect + `../host.sock
		try writable ` + connect + `host.sock`
	reach := func(w *world, flags ...string) string {
		r := w.runConfined(script, flags...)
		w.wantExit(r, 0)
		return strings.Join(strings.Fields(r.stdout), " ")
	}
	w.equal("with none", reach(w, "--unix-sockets", "none"), "")
	w.equal("with all", reach(w, "--unix-sockets", "all"), "own readable writable")
	w.wantExit(w.runConfined("true", "--unix-sockets", "all"), 0, "the host's unix sockets too")
	w.equal("by default", reach(w), "")
	if !isLinux {
		w.equal("with own", reach(w, "--unix-sockets", "own"), "own")
		return
	}
	w.equal("with all but one", reach(w, "--unix-sockets", "all", "--deny-read", "~/host.sock"), "own writable")
	if w.kernelKnowsOwnSockets() {
		w.equal("with own", reach(w, "--unix-sockets", "own"), "own")
	}
	older := w.withoutCall(landlockCreateRuleset)
	w.wantExit(older.runConfined("true", "--unix-sockets", "own"), 125, "can't tell", "--unix-sockets all")
}
