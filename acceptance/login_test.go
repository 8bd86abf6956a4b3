//go:build acceptance

package acceptance

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/network/relay"
)

// loginToken is as long as a real one, and so is wrapped on the terminal.
var loginToken = "sk-ant-oat01-" + strings.Repeat("Secret_0-9", 9) + "endAA"

// newLoginWorld has no keyring, whatever the machine has.
func newLoginWorld(t *testing.T) *world {
	w := newWorld(t)
	w.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+w.path("no-bus"))
	return w
}

// proxyTo starts a proxy that leads every tunnel to one server.
func (w *world) proxyTo(s *server) string {
	return w.serve(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		to, err := net.Dial("tcp", s.addr())
		if err != nil {
			http.Error(rw, err.Error(), http.StatusBadGateway)
			return
		}
		defer relay.Hangup(to)
		if from, _, err := http.NewResponseController(rw).Hijack(); err == nil {
			defer relay.Hangup(from)
			fmt.Fprint(from, "HTTP/1.1 200 OK\r\n\r\n")
			relay.Join(from, to)
		}
	})).URL
}

func TestOneLoginServesEverySandbox(t *testing.T) {
	w := newLoginWorld(t)
	answer := fmt.Sprintf(`{"access_token": %q, "expires_in": 31536000, "scope": "user:inference"}`, loginToken)
	anthropic := w.serveHosts(reply(answer), "", "api.anthropic.com", "platform.claude.com")
	host := w.with("HTTPS_PROXY", w.proxyTo(anthropic)).with("NODE_EXTRA_CA_CERTS", w.path("ca.pem")).
		with("BROWSER", "true")
	host.setenv("PATH", filepath.Dir(w.tool("claude"))+":/usr/bin:/bin")

	term := host.terminal("login", "claude")
	term.expect("Paste")
	term.send("the-code#the-state")
	term.expect("*")
	term.finish("\r")
	term.expect("only you can read")
	term.expect("stored CLAUDE_CODE_OAUTH_TOKEN")
	w.lacks("the terminal", term.screen.String(), "Secret_")

	box := w.create(w.repo("app"))
	sent := func() string {
		w.sh(box.Name, `curl -fsS -H "Authorization: Bearer $CLAUDE_CODE_OAUTH_TOKEN" https://api.anthropic.com`)
		return strings.TrimPrefix(anthropic.last(w).Header.Get("Authorization"), "Bearer ")
	}
	w.equal("the token that was sent", sent(), loginToken)
	file := w.home.Path("logins", "claude.json")
	w.equal("the files with the token", w.must("grep", "-rl", "Secret_", w.dir), file)
	w.lacks("what a confined command reads", w.in("app").try("run", "--", "cat", file).stdout, "Secret_")
	w.wantExit(w.try("new", "app", "--mount", file+":/tmp/login:ro"), 1, "would expose")

	w.must("sh", "-c", "echo sk-ant-oat01-renewed | foundry login claude")
	w.foundry("refresh-credentials", "--all")
	w.equal("the token after a refresh", sent(), "sk-ant-oat01-renewed")
	w.foundry("login", "claude", "--remove")
	w.wantExit(w.try("refresh-credentials", "--all"), 1, "foundry login claude")
	w.equal("the removed file", w.readFile(file), "absent")

	term = w.terminal("login", "github")
	term.expect("won't be shown")
	term.finish("ghp_TypedSecret\r")
	term.expect("stored GH_TOKEN")
	w.lacks("the terminal", term.screen.String(), "TypedSecret")
}

func TestLoginNeedsNoClaudeOnTheHost(t *testing.T) {
	w := newLoginWorld(t)
	npm := w.newNPMRegistry()
	npm.publish("@anthropic-ai/claude-code", "1.0.0", `{"bin": {"claude": "claude"}}`, "claude",
		"#!/bin/sh\n"+`[ "$1" = setup-token ] || exit 0; curl -s https://other.test; echo "Code of $0?"; read code
		curl -fsS -d "$code" https://platform.claude.com/v1/oauth/token; echo`)
	mux := http.NewServeMux()
	mux.Handle("/", npm)
	mux.HandleFunc("POST platform.claude.com/v1/oauth/token", func(rw http.ResponseWriter, r *http.Request) {
		// An answer that comes before the whole request resets the stream, which curl takes for an error.
		if err := r.ParseForm(); err == nil {
			reply("sk-ant-oat01-from-a-container").ServeHTTP(rw, r)
		}
	})
	servers := w.serveHosts(mux, "", npmHost, "platform.claude.com", "other.test")
	w.setenv("PATH", w.pathWithout("claude"))

	term := w.terminal("login", "claude")
	term.expect("Code of /foundry/tools")
	term.finish("the-code\r")
	w.contains("the login", w.readFile(w.home.Path("logins", "claude.json")), `"sk-ant-oat01-from-a-container"`)
	for _, r := range servers.requests() {
		w.lacks("a host that was reached", r.Host, "other.test")
	}
}

// pathWithout is the tests' PATH, less the folders that have a program.
func (w *world) pathWithout(program string) string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return exists(filepath.Join(dir, program))
	})
	return strings.Join(dirs, ":")
}
