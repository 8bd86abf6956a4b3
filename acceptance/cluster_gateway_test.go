//go:build acceptance

package acceptance

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// endFoundry kills each process that this world's commands have left on the machine, as a loss of power would.
func (w *world) endFoundry() {
	w.t.Helper()
	w.eventually("all of foundry's processes to end", func() bool {
		left := w.processes()
		for _, process := range left {
			pid, err := strconv.Atoi(strings.TrimPrefix(strings.Fields(process)[0], "/proc/"))
			check(w.t, err)
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && exists(fmt.Sprint("/proc/", pid)) {
				w.t.Fatal(err)
			}
		}
		return len(left) == 0
	})
}

// serveOnNode is serveTLS for a remote gateway, which doesn't share the tests' loopback. They run on the node.
func (w *world) serveOnNode(handler http.Handler, hosts ...string) *server {
	w.t.Helper()
	node := w.kubectl("get", "nodes", "--output", `jsonpath={..addresses[?(@.type=="InternalIP")].address}`)
	s := w.newServer(handler)
	listener, err := net.Listen("tcp", net.JoinHostPort(node, "0"))
	check(w.t, errors.Join(err, s.Listener.Close()))
	s.Listener = listener
	s.TLS = &tls.Config{Certificates: []tls.Certificate{newCertificate(w.t, w.ca, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test server"}, DNSNames: hosts, IPAddresses: []net.IP{net.ParseIP(node)},
	})}}
	s.StartTLS()
	return s
}

func newGatewayWorld(t *testing.T) *world {
	w := newClusterWorld(t)
	w.setenv("FOUNDRY_GATEWAY_IMAGE", testImage)
	return w
}

func TestClusterAgentWorksOnWithoutThisMachine(t *testing.T) {
	const key, token = "sk-ant-api03-the-real-key-of-this-test-0123456789", "the-real-token-of-the-forge"
	w := newGatewayWorld(t)
	// The agent's first request gets its answer only once nothing of foundry's runs here.
	var asked, finished atomic.Bool
	away := make(chan struct{})
	const work = `echo done >work.txt && git add . && git commit -m "Work by the agent" &&
		git push origin HEAD:extra; git push origin HEAD:main`
	model := w.serveOnNode(standIn(func(ctx context.Context, request string) modelReply {
		if strings.Contains(request, `"type":"tool_result"`) {
			finished.Store(true)
		} else if strings.Contains(request, `"name":"Bash"`) {
			asked.Store(true)
			select {
			case <-away:
			case <-ctx.Done():
			}
			return modelReply{tool: "Bash", call: "toolu_1", input: fmt.Sprintf(`{"command":%q}`, work)}
		}
		return modelReply{text: "All done."}
	}), "api.anthropic.com")
	repository := w.gitBackend(w.repo("app"))
	forge := w.serveOnNode(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != gitPassword && password != token {
			rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(rw, "who are you?", http.StatusUnauthorized)
			return
		}
		repository.ServeHTTP(rw, r)
	}))
	w.git("config", "--global", "credential.helper", "!f() { echo username=me; echo password="+gitPassword+"; }; f")
	w.in("app").git("remote", "add", "origin", forge.URL+"/owner/app.git")
	// The image has a link to /opt/tools/bin/claude.
	w.configure(`
network: {connect_to: {api.anthropic.com: %q}}
credentials: [{env: FORGE_TOKEN, hosts: [%q]}]
setup: [mkdir -p /opt/tools/bin, ln -s ~/claude /opt/tools/bin/claude]`, model.addr(), forge.addr())
	claude, err := filepath.EvalSymlinks(w.tool("claude"))
	check(t, err)
	origin, base := w.in("remotes/owner/app.git"), w.in("app").git("rev-parse", "HEAD")

	// Only this command has the credentials.
	box := w.with("ANTHROPIC_API_KEY", key).with("FORGE_TOKEN", token).create(w.path("app"), "--name", "box",
		"--gateway", "remote", "--copy", claude+":/home/dev/claude",
		"--", "claude", "-p", "Commit something", "--dangerously-skip-permissions")
	w.eventually("the agent's first request", asked.Load)
	w.endFoundry()
	before := len(forge.requests())
	close(away)
	w.eventually("the agent's last request", finished.Load)
	w.eventually("the end of its turn", func() bool {
		return w.engine().sh(box.Container, "pgrep -x claude; true") == ""
	})
	w.equal("foundry's processes meanwhile", strings.Join(w.processes(), "\n"), "")
	w.equal("the key that the model saw", model.last(w).Header.Get("X-Api-Key"), key)
	w.equal("what was pushed", origin.git("log", "-1", "--format=%s", "extra"), "Work by the agent")
	w.equal("the protected branch", origin.git("rev-parse", "main"), base)
	for _, r := range forge.requests()[before:] {
		_, password, _ := r.BasicAuth()
		w.equal("the password that the forge saw", password, token)
	}

	listed := decode[[]struct {
		Status string
		Agent  agent
		Work   struct{ Ahead int }
	}](w, w.foundry("list", "--json"))[0]
	w.equal("the list", fmt.Sprint(listed.Status, " ", listed.Agent.State, " ", listed.Work.Ahead), "running exited 1")
	w.contains("the diff", w.foundry("diff", "box"), "+done")
	w.contains("the audit log", w.foundry("audit", "box"),
		"with ANTHROPIC_API_KEY", "refs/heads/extra created", "[protected_branch]")
	w.contains("the agent's output", w.foundry("logs", "box"), "All done.")
	w.contains("the status", w.foundry("status", "box"), "remote, in the pod gateway-", "administrators")
	w.in("app").foundry("merge", "box")
	w.equal("what was merged", w.readFile("app/work.txt"), "done\n")

	// With the link back, the user's own git pushes, and knows that the sandbox has made that branch.
	w.sh("box", "git commit -q --amend -m Reworded; git push -qf origin HEAD:extra")
	_, password, _ := forge.last(w).BasicAuth()
	w.equal("the last push", origin.git("log", "-1", "--format=%s", "extra")+" "+password, "Reworded "+gitPassword)
	served := w.engine().describe(box.Container) + w.kubectl("logs", "--selector=foundry.gateway", "--tail=-1")
	w.contains("what the API serves", served, w.sh("box", "printenv ANTHROPIC_API_KEY"), "gateway-pod")
	for _, secret := range []string{key, token, gitPassword} {
		if strings.Contains(served, secret) {
			t.Errorf("the API serves %s", secret)
		}
	}
}

func TestClusterGatewayWithASecretIsRuledLostAndDestroyed(t *testing.T) {
	const secret = "the-value-in-the-secret"
	w := newGatewayWorld(t)
	site := w.serveOnNode(reply("hello"), "pay.test", "later.test", "once.test")
	w.configure(`
network: {connect_to: {pay.test: %[1]q, later.test: %[1]q, once.test: %[1]q}}
credentials: [{env: PAYMENTS_KEY, hosts: [pay.test]}]
gateway: {secret: keys, keys: [PAYMENTS_KEY]}`, site.addr())
	repo := w.repo("app")
	w.contains("the refusal", w.mustFail("new", repo, "--gateway", "remote", "--allow", "localhost:5432"),
		"localhost:5432 needs this machine")
	w.kubectl("create", "secret", "generic", "keys", "--from-literal=PAYMENTS_KEY="+secret)
	box := w.create(repo, "--name", "box", "--gateway", "remote")
	gateway := decode[struct {
		Remote struct{ Pod string } `json:"remote_gateway"`
	}](w, w.foundry("status", "box", "--json")).Remote.Pod
	// alone runs a script that foundry knows nothing of.
	alone := func(script string) string { return w.engine().sh(box.Container, "exec 2>&1; "+script+"; true") }
	const pay = `curl -fsS -m 20 -H "Authorization: Bearer $PAYMENTS_KEY" https://pay.test`

	w.endFoundry()
	w.equal("an allowed host", alone(pay), "hello")
	w.equal("the key that it saw", site.last(w).Header.Get("Authorization"), "Bearer "+secret)
	w.contains("another host", alone("curl -fsS https://later.test"), "403")
	w.contains("a push with no token", alone("git commit -qm idea --allow-empty; git push"), "the commits wait")
	w.contains("the approvals", w.foundry("approvals"), "later.test")
	w.endFoundry()
	w.foundry("allow", "box", "later.test")
	w.equal("after allow", alone("curl -fsS https://later.test"), "hello")
	w.contains("the refusal", w.mustFail("allow", "box", "localhost:5432"), "needs this machine")
	w.endFoundry()
	w.foundry("deny", "box", "later.test")
	w.contains("after deny", alone("curl -fsS https://later.test"), "403")

	w.endFoundry()
	watcher := w.start(w.command(w.bin, "approvals", "--watch"))
	curl, id := w.holdRequest("box", "once.test")
	w.foundry("approvals", "--answer", id+"=once")
	w.equal("the request after the answer", curl.wait().stdout, "hello")
	watcher.signal(syscall.SIGINT)
	watcher.wait()

	w.kubectl("delete", "pod", gateway)
	seen := len(site.requests())
	w.contains("without the gateway's pod", alone(pay), "curl: (7)")
	w.contains("straight from the pod", alone("curl -ksS -m 3 --noproxy '*' https://"+site.addr()), "curl: (")
	w.equal("the requests meanwhile", fmt.Sprint(len(site.requests())), fmt.Sprint(seen))
	w.equal("its status", w.list()[0].Status, "degraded")
	w.equal("at the next command", w.sh("box", pay), "hello")
	w.contains("its rules", alone("curl -fsS https://later.test"), "403")
	w.contains("the audit log", w.foundry("audit", "box"), "pod was lost")

	// A machine that sleeps closes no connection.
	link := w.status("box").GatewayPID
	check(t, syscall.Kill(link, syscall.SIGSTOP))
	w.equal("while this machine sleeps", alone(pay), "hello")
	w.contains("a push meanwhile", alone("git push"), "the commits wait")
	check(t, syscall.Kill(link, syscall.SIGCONT))
	w.eventually("a push once it is awake", func() bool { return strings.Contains(alone("git push"), "new branch") })

	w.endFoundry()
	alone(pay + "/last")
	w.foundry("destroy", "box")
	w.equal("the sandbox's pods", w.kubectl("get", "pods", "--selector=foundry.id", "--output=name"), "")
	w.foundry("restore", "box")
	w.equal("after a restore", w.sh("box", pay+"; git log -1 --format=%s"), "helloidea")
	w.contains("the audit log", w.foundry("audit", "box"), "pay.test:443/last with PAYMENTS_KEY")
}
