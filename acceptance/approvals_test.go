//go:build acceptance

package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

type refusedItem struct {
	Kind, Sandbox, Subject string
	Count                  int
}

func TestRulesChangeLiveAndAreOnRecord(t *testing.T) {
	w := newWorld(t)
	site := w.serveHosts(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprint(rw, "hello")
		if r.URL.Path == "/endless" {
			rw.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}), "  deny: [banned.test]\ncredentials: [{env: KEY, hosts: [api.test]}]", "site.test", "banned.test", "api.test")
	w.setenv("KEY", "the-real-key")
	box := w.create(w.repo("app"))
	const get = "curl -fsS https://site.test/"

	w.wantBlocked(box, site, get+" || true; "+get, "403")
	items := decode[[]refusedItem](w, w.foundry("approvals", "--json"))
	w.equal("the approvals", fmt.Sprint(items), fmt.Sprint([]refusedItem{{"host", box.Name, "site.test", 2}}))
	w.foundry("allow", box.Name, "SITE.test.", "--save")
	w.equal("an allowed host", w.sh(box.Name, get), "hello")
	w.equal("the saved rule", w.foundry("config", "get", "network.allow"), "site.test")
	w.equal("what is left to approve", w.foundry("approvals", "--json"), "[]")
	w.contains("allowing a denied host", w.try("allow", box.Name, "banned.test").stderr, "a deny beats an allow")
	w.wantBlocked(box, site, "curl -fsS https://banned.test/", "403")
	for _, suffix := range []string{"*.com", "*.github.io"} {
		if r := w.try("allow", box.Name, suffix); r.code != 2 {
			t.Errorf("want wrong usage: %s", r)
		}
	}

	open := w.start(w.command(w.bin, "exec", box.Name, "--", "curl", "-fsSN", "https://site.test/endless"))
	w.eventually("the open connection", func() bool { return open.stdout.String() == "hello" })
	w.foundry("deny", box.Name, "site.test")
	if r := open.wait(); r.code == 0 {
		t.Errorf("want the connection cut: %s", r)
	}
	w.foundry("stop", box.Name, "--grace", "0s")
	w.wantBlocked(box, site, get, "403")
	w.foundry("deny", box.Name, "site.test", "--remove")
	w.foundry("allow", box.Name, "site.test")
	w.equal("a host that is allowed again", w.sh(box.Name, get), "hello")

	w.sh(box.Name,
		`curl -fsS -H "Authorization: $KEY" 'https://api.test/path?private=1'; getent hosts unlisted.test || true`)
	log := w.foundry("audit", box.Name, "--json")
	w.contains("the audit log", log, `"kind":"connection"`, `"kind":"approval"`, `"kind":"dns"`,
		`"credentials":["KEY"]`, `"rule":"banned.test"`, `"path":"/path"`)
	if strings.Contains(log, "private") || strings.Contains(log, "the-real-key") {
		t.Errorf("the audit log holds a query or a secret:\n%s", log)
	}
	denied := w.foundry("audit", box.Name, "--denied")
	w.contains("the refusals in the log", denied, "site.test", "banned.test", "unlisted.test")
	for line := range strings.Lines(denied) {
		w.contains("a line of --denied", line, "refused")
	}
	follower := w.start(w.command(w.bin, "audit", box.Name, "--follow", "--denied"))
	w.wantBlocked(box, site, "curl -fsS https://later.test/", "403")
	w.eventually("the followed event", func() bool { return strings.Contains(follower.stdout.String(), "later.test") })
	w.contains("the status", w.foundry("status", box.Name), "4 requests", "refused", "mean latency")
	w.foundry("destroy", box.Name)
	w.equal("the follower's exit code", fmt.Sprint(follower.wait().code), "0")
	w.foundry("restore", box.Name)
	w.contains("the restored log", w.foundry("audit", box.Name), "later.test")
}

func TestAWatcherAnswersRequestsThatWait(t *testing.T) {
	w := newWorld(t)
	site := w.serveHosts(reply("hello"), "", "once.test", "always.test", "never.test", "later.test")
	box := w.create(w.repo("app"))
	watcher := w.terminal("approvals", "--watch")
	watcher.expect("Watching")

	for _, c := range []struct{ host, answer, want string }{
		{"later.test", "", ""}, {"never.test", "v", ""}, {"once.test", "y", "hello"}, {"always.test", "a", "hello"},
	} {
		curl := w.start(w.command(w.bin, "exec", box.Name, "--", "curl", "-fs", "https://"+c.host))
		watcher.expect("reach " + c.host + "?")
		if len(site.requests()) > 0 && site.last(w).Host == c.host {
			t.Errorf("%s was reached before the answer", c.host)
		}
		watcher.send(c.answer + "\n")
		w.equal(c.host, curl.wait().stdout, c.want)
	}
	watcher.expect("Saved")
	w.equal("the saved allow", w.foundry("config", "get", "network.allow"), "always.test")
	w.equal("the saved deny", w.foundry("config", "get", "network.deny"), "never.test")
	w.equal("the requests that got through", fmt.Sprint(len(site.requests())), "2")
	watcher.send(keyInterrupt)
	w.equal("the watcher's exit code", fmt.Sprint(watcher.wait()), "130")
}

// holdRequest starts a request to host, and returns once the watcher has it as a question.
func (w *world) holdRequest(box, host string) (curl *process, id string) {
	// Until the watcher has reached the gateway, a request is refused, so it is tried again.
	curl = w.start(w.command(w.bin, "exec", box, "--", "curl", "-fs", "--retry", "20", "--retry-delay", "1",
		"--retry-all-errors", "https://"+host))
	w.eventually("the question about "+host, func() bool {
		for _, item := range decode[[]struct {
			ID, Host string
			Waiting  bool
		}](w, w.foundry("approvals", "--json")) {
			if item.Host == host && item.Waiting {
				id = item.ID
			}
		}
		return id != ""
	})
	return curl, id
}

func TestAHostIsAnsweredByItsID(t *testing.T) {
	w := newWorld(t)
	site := w.serveHosts(reply("hello"), "", "once.test", "sandbox.test", "always.test")
	box := w.create(w.repo("app"))
	watcher := w.start(w.command(w.bin, "approvals", "--watch"))
	for earlier, answer := range []string{"once", "sandbox", "always"} {
		curl, id := w.holdRequest(box.Name, answer+".test")
		w.equal("the requests before the answer", fmt.Sprint(len(site.requests())), fmt.Sprint(earlier))
		w.foundry("approvals", "--answer", id+"="+answer)
		w.equal("the request after the answer "+answer, curl.wait().stdout, "hello")
		w.contains("the watcher's output", watcher.stdout.String(), id)
	}
	watcher.signal(syscall.SIGINT)
	watcher.wait()

	w.wantBlocked(box, site, "curl -fsS https://once.test", "403")
	w.equal("later requests", w.sh(box.Name, "curl -fsS https://sandbox.test https://always.test"), "hellohello")
	w.equal("the saved rules", w.foundry("config", "get", "network.allow"), "always.test")
	w.contains("the audit log", w.foundry("audit", box.Name, "--json"), `"rule":"once.test","detail":"allow once"`)
}

func TestTheReleasesGatewayIsAnsweredByID(t *testing.T) {
	w := newBareWorld(t)
	w.serveHosts(reply("hello"), "", "site.test")
	w.released().create(w.repo("app"), "--name", "box")
	watcher := w.start(w.command(w.bin, "approvals", "--watch"))
	curl, id := w.holdRequest("box", "site.test")
	w.wantExit(w.try("approvals", "--answer", id+"=once"), 1, "stop the sandbox and start it again")
	w.foundry("approvals", "--answer", id+"=sandbox")
	w.equal("the held request", curl.wait().stdout, "hello")
	watcher.signal(syscall.SIGINT)
	watcher.wait()
}

func TestForwardedPortsOutliveAStop(t *testing.T) {
	w := newWorld(t)
	taken := w.serve(reply("another program"))
	w.contains("a port in use", w.try("new", w.repo("app"), "-p", fmt.Sprint(taken.port())).stderr,
		"can't forward port")
	w.equal("the sandboxes after that", fmt.Sprint(len(w.list())), "0")

	box := w.create(w.path("app"), "-p", "0:8000", "--network", "none")
	type forward struct{ Host, Sandbox int }
	get := func(port forward) result {
		return w.run("curl", "-fs", fmt.Sprintf("http://127.0.0.1:%d/README.md", port.Host))
	}
	wantServed := func(port forward) {
		w.engine().start(box.Container, "python3", "-m", "http.server", "--bind", "127.0.0.1", fmt.Sprint(port.Sandbox))
		w.eventually("the sandbox's server", func() bool { return get(port).stdout == "hello\n" })
	}
	first := decode[[]forward](w, w.foundry("ports", box.Name, "--json"))[0]
	wantServed(first)
	w.foundry("stop", box.Name, "--grace", "0s")
	second := decode[[]forward](w, w.foundry("ports", box.Name, "--add", "0:9000", "--json"))[1]
	w.foundry("start", box.Name)
	wantServed(first)
	wantServed(second)
	w.foundry("ports", box.Name, "--remove", fmt.Sprint(first.Host))
	if r := get(first); r.code == 0 {
		t.Errorf("a removed port still leads in: %s", r)
	}
}
