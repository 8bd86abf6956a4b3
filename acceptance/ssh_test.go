//go:build acceptance

package acceptance

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"foundry/state"
)

// useSSH puts an ssh on the PATH that reads what `foundry ssh-config` prints, and returns it. Like an editor's, it
// lacks the variables that lead to the world's home and config.
func (w *world) useSSH() (ssh string) {
	client, err := exec.LookPath("ssh")
	check(w.t, err)
	settings := w.write("ssh/config", w.foundry("ssh-config"))
	const script = "#!/bin/sh\nunset FOUNDRY_HOME XDG_CONFIG_HOME\nHOME=%s exec %s -F %s \"$@\"\n"
	ssh = w.write("ssh/ssh", fmt.Sprintf(script, w.path("ssh"), client, settings))
	check(w.t, os.Chmod(ssh, 0o755))
	w.setenv("PATH", w.path("ssh")+":"+w.must("printenv", "PATH"))
	return ssh
}

func (w *world) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(w.t, err)
	check(w.t, listener.Close())
	return listener.Addr().String()
}

const sshHost = "Box.foundry"

func TestSSHReachesASandboxInVolumes(t *testing.T) {
	w := newWorld(t)
	odd := w.path("it's 100%h odd")
	check(t, os.Rename(string(w.home), odd))
	w.home = state.Home(odd)
	w.setenv("FOUNDRY_HOME", odd)
	site := w.serveTLS(reply("outside"), "site.test")
	settings := fmt.Sprintf("files: volume\nnetwork: {connect_to: {site.test: %q}}\n", site.addr())
	w.configure("%s", settings)
	w.create(w.repo("app"), "--name", "Box", "--wd", "src")
	ssh := w.useSSH()

	w.foundry("stop", "Box")
	r := w.run("sh", "-c", `echo in | ssh `+sshHost+` 'cat; test "$PWD" = "$HOME" && echo err >&2; exit 7'`)
	w.wantExit(r, 7, "err")
	w.equal("a command in a sandbox that was stopped", r.stdout, "in\n")
	w.wantExit(w.run(ssh, sshHost, "kill -TERM $$"), 143)
	w.equal("an output that is cut short", w.must("sh", "-c", "ssh "+sshHost+" yes | head -1"), "y")
	w.wantExit(w.run(ssh, "bo.foundry", "true"), 255, "no sandbox")

	sshShell(w, ssh)
	sshCopies(w, ssh)
	sshForwards(w, ssh)
	if len(site.requests()) > 0 {
		t.Error("a forward has reached a host that isn't allowed")
	}

	w.configure("%scommands: [{prefix: [rm], decision: forbid}, {prefix: [sftp-server], decision: forbid},"+
		" {prefix: [ssh-forward], decision: forbid}]", settings)
	w.wantExit(w.run(ssh, sshHost, "true && rm /workspace/README.md"), 126, "forbid rm")
	w.wantExit(w.run("sh", "-c", "echo rm /workspace/README.md | ssh -T "+sshHost), 126)
	// VS Code begins so.
	const editor, wayIn = "echo echo in | ssh -T " + sshHost + " bash", "config set approval.unjudged allow"
	w.wantExit(w.run("sh", "-c", editor), 126, "config set approval.policy on-request", "approvals --watch", wayIn)
	w.foundry(strings.Fields(wayIn)...)
	w.equal("an editor's shell after the hint", w.must("sh", "-c", editor), "in")
	w.wantExit(w.run("scp", "-S", ssh, w.path("ca.pem"), sshHost+":/workspace/README.md"), 255, "forbid sftp-server")
	w.wantExit(w.run(ssh, "-W", "localhost:8000", sshHost), 255, "forbid ssh-forward")
	w.equal("the file", w.must(ssh, sshHost, "cat /workspace/README.md"), "hello")
	w.contains("the audit log", w.foundry("audit", "Box"), "cat, test, echo, exit: exit code 7", "sftp-server: started",
		"rm: forbidden", "forward     localhost:8000", "site.test:443 [outside]", "the ssh client hung up")

	check(t, os.Chmod(w.write("ssh/zeditor", "#!/bin/sh\necho \"$*\" >"+w.path("opened")+"\n"), 0o755))
	w.foundry("open", "Box", "--ide", "zed")
	w.equal("Zed's call", w.must("cat", w.path("opened")), "ssh://Box.foundry/workspace/src")
	w.write("ssh/config", "")
	w.wantExit(w.try("open", "Box", "--ide", "zed"), 1, "foundry ssh-config")
}

func sshShell(w *world, ssh string) {
	client := *w
	client.bin = ssh
	term := client.terminal(sshHost).prompt("Box")
	term.send("echo $PWD $(stty size) $(command -v sudo)\n")
	term.expect("/workspace/src 30 100 /foundry/")
	check(w.t, pty.Setsize(term.pty, &pty.Winsize{Cols: 120, Rows: 40}))
	term.send("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.05; done; sh -c 'echo $((6*7))x; exec sleep 600'\n")
	term.expect("42x")
	term.send(keyInterrupt)
	term.prompt("Box").send("echo code $?; sh -c 'echo $((7*7))x; exec sleep 601'\n")
	term.expect("code 130")
	term.expect("49x")
	check(w.t, term.cmd.Process.Kill())
	term.wait()
	w.eventually("the shell's end", func() bool { return w.sh("Box", "pgrep -cx sleep || true") == "0" })
}

func sshCopies(w *world, ssh string) {
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	check(w.t, os.Chmod(w.write("tree/a b/noise", string(noise)), 0o750))
	w.write("tree/empty", "")
	w.must("scp", "-S", ssh, "-rp", "tree", sshHost+":/workspace/")
	w.must("scp", "-S", ssh, "-r", sshHost+":/workspace/tree", "back")
	w.must("diff", "-r", "tree", "back")

	w.write("batch", `put tree/empty "in home"
rename "in home" moved
symlink moved link
mkdir made
-put tree/empty /foundry/etc/planted
ls -l /workspace/tree
`)
	r := w.run("sftp", "-S", ssh, "-b", "batch", sshHost)
	w.wantExit(r, 0, "/foundry/etc/planted")
	w.contains("the listing", r.stdout, " a b\n")
	w.equal("what sftp has left", w.sh("Box", `stat -c %a "/workspace/tree/a b/noise"; git status --short ..
		cd; readlink link; ls -d moved made /foundry/etc/planted 2>/dev/null || true`),
		"750\n?? ../tree/\nmoved\nmade\nmoved")

	// The image has no rsync, so the host's goes in, with its libraries and their loader.
	rsync := w.must("sh", "-c", "command -v rsync")
	libraries := regexp.MustCompile(`/\S+`).FindAllString(w.must("ldd", rsync), -1)
	w.must("scp", append(append([]string{"-S", ssh, rsync}, libraries...), sshHost+":~/made/")...)
	inside := "--rsync-path=made/ld-linux* --library-path made made/rsync"
	w.write("tree/empty", "changed")
	w.must("rsync", "-a", inside, "tree/", sshHost+":/workspace/tree/")
	w.must("rsync", "-a", inside, sshHost+":/workspace/tree/", "synced/")
	w.must("diff", "-r", "tree", "synced")
}

func sshForwards(w *world, ssh string) {
	// As VS Code does, it starts its servers without nohup, from a shell that then stays.
	const servers = `cd /workspace; python3 -m http.server --bind 127.0.0.1 8000 >/dev/null 2>&1 &
node -e 'require("http").createServer((_, r) => r.end("socket")).listen("/tmp/own.sock")' >/dev/null 2>&1 &
until curl -fs localhost:8000 && curl -fs --unix-socket /tmp/own.sock localhost; do sleep 0.05; done >/dev/null
chmod 600 /tmp/own.sock; echo "agent=$SSH_AUTH_SOCK proxy=${HTTPS_PROXY#http://}"; while echo; do sleep 0.05; done`
	starter := w.start(w.command(ssh, "-A", sshHost, servers))
	w.eventually("the servers", func() bool { return strings.Contains(starter.stdout.String(), "\n") })
	starter.signal(syscall.SIGINT)
	said := strings.Fields(starter.wait().stdout)
	w.equal("the agent", said[0], "agent=")

	port, socket, socks, proxy := w.freePort(), w.freePort(), w.freePort(), w.freePort()
	forwards := w.start(w.command(ssh, "-N", "-L", port+":localhost:8000", "-L", socket+":/tmp/own.sock",
		"-L", proxy+":"+strings.TrimPrefix(said[1], "proxy="), "-D", socks, sshHost))
	w.eventually("the forward", func() bool { return w.run("curl", "-fs", port+"/README.md").stdout == "hello\n" })
	w.equal("a socket of the agent's alone", w.must("curl", "-fsS", socket), "socket")
	w.equal("SOCKS", w.must("curl", "-fsS", "--socks5-hostname", socks, "localhost:8000/README.md"), "hello")
	w.contains("the proxy's answer", w.run("curl", "-fsS", "--proxy", proxy, "https://site.test").stderr, "403")
	w.wantExit(w.run(ssh, "-W", "site.test:443", sshHost), 255, "is not in the sandbox")
	w.wantExit(w.run(ssh, "-o", "ExitOnForwardFailure=yes", "-R", "9000:"+port, sshHost, "true"), 255, "remote port")
	forwards.signal(syscall.SIGTERM)
	forwards.wait()
}
