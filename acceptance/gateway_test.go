//go:build acceptance

package acceptance

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// wantBlocked runs a script whose output must contain why, and checks that the server saw no request.
func (w *world) wantBlocked(box sandbox, s *server, script, why string) {
	w.t.Helper()
	before := len(s.requests())
	w.contains(script, w.sh(box.Name, "{ "+script+"\n} 2>&1 || true"), why)
	if seen := s.requests(); len(seen) != before {
		w.t.Errorf("%s reached the server, at %s", script, seen[before].URL)
	}
}

const goClient = `package main

import ("io"; "net/http"; "os")

func main() {
	request, _ := http.NewRequest("GET", os.Args[1], nil)
	request.Header.Set("Authorization", "Bearer "+os.Getenv("KEY"))
	response, err := http.DefaultClient.Do(request)
	if err != nil { panic(err) }
	io.Copy(os.Stdout, response.Body)
}`

func TestEveryClientGetsThrough(t *testing.T) {
	w := newWorld(t)
	compile := exec.CommandContext(t.Context(), "go", "build", "-o", w.path("client"), w.write("client.go", goClient))
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	if said, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	mux := http.NewServeMux()
	mux.Handle("/", reply("hello"))
	mux.Handle("/owner/", w.gitBackend(w.repo("library")))
	site := w.serveHosts(mux, "credentials: [{env: KEY, hosts: [opened.test]}]", "opened.test", "tunnel.test",
		"unlisted.test")
	w.setenv("KEY", "the-real-key")
	box := w.create(w.repo("app"), "--allow", "tunnel.test", "--copy", w.path("client")+":/home/dev/client")

	const unproxied = "env -u HTTPS_PROXY -u https_proxy -u HTTP_PROXY -u http_proxy "
	const curl = `curl -fsS -H "Authorization: Bearer $KEY" $URL`
	for _, client := range []string{
		curl, curl + " --proxy socks5h://127.0.0.2:3128", curl + " --proxy socks5://127.0.0.2:3128", "env -i " + curl,
		`node -e 'fetch(process.env.URL, {headers: {authorization: "Bearer " + process.env.KEY}})
			.then(r => r.text()).then(console.log)'`,
		`python3 -c 'import os, urllib.request as u
request = u.Request(os.environ["URL"], headers={"Authorization": "Bearer " + os.environ["KEY"]})
print(u.urlopen(request).read().decode())'`,
		"~/client $URL", unproxied + "~/client $URL",
	} {
		said := w.sh(box.Name, "export URL=https://tunnel.test/; "+client+"; URL=https://opened.test/; "+client)
		w.equal(client, strings.ReplaceAll(said, "\n", ""), "hellohello")
		w.equal("the key from "+client, site.last(w).Header.Get("Authorization"), "Bearer the-real-key")
		w.wantBlocked(box, site, "export URL=https://unlisted.test/; "+client+" || echo failed", "failed")
	}
	const clone = "git clone -q https://tunnel.test/owner/library /tmp/a; " +
		unproxied + "git clone -q https://opened.test/owner/library /tmp/b; cat /tmp/?/README.md"
	w.equal("a clone", w.sh(box.Name, clone), "hello\nhello")
	w.contains("what the sandbox is told", w.sh(box.Name, "curl -s http://foundry.internal/refusals"),
		"foundry allow "+box.Name+" unlisted.test")
}

func TestTheGatewayAvoidsKnownProxyBugs(t *testing.T) {
	w := newWorld(t)
	echo := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprint(rw, r.Header.Get("Authorization"))
	})
	site := w.serveHosts(echo, "credentials: [{env: KEY, hosts: [api.test]}]", "api.test", "a.wild.test", "other.test")
	w.setenv("KEY", "the-real-key")
	box := w.create(w.repo("app"), "--allow", "*.wild.test")
	sent := func(args string) *http.Request {
		w.sh(box.Name, "curl -fsS "+args)
		return site.last(w)
	}

	const connect = `python3 -c 'import socket; s = socket.create_connection(("127.0.0.2", 3128))
s.sendall(b"CONNECT %s:443 HTTP/1.1\r\n\r\n"); print(s.recv(200))'`
	w.contains("a plain name", w.sh(box.Name, fmt.Sprintf(connect, "a.wild.test")), " 200 ")
	for _, name := range []string{
		`other.test\0.wild.test`, "other.test%00.wild.test", "other.test%.wild.test", "wild.test",
	} {
		w.wantBlocked(box, site, fmt.Sprintf(connect, name), "HTTP/1.1 4")
	}
	w.wantBlocked(box, site, "curl -sS -H 'Host: other.test' https://api.test/", "foundry:")
	w.equal("an escaped slash", sent("https://api.test/a%2fb").RequestURI, "/a%2fb")
	w.equal("Basic auth", sent(`-u "me:$KEY" https://api.test/`).Header.Get("Authorization"),
		"Basic "+base64.StdEncoding.EncodeToString([]byte("me:the-real-key")))
	w.equal("another's token", sent("-H 'Authorization: Bearer mine' https://api.test/").Header.Get("Authorization"),
		"Bearer mine")
	w.equal("an echoed key", w.sh(box.Name, `curl -fsS -H "Authorization: $KEY" https://api.test/`),
		w.sh(box.Name, "printenv KEY"))

	// With the built-in groups denied, nothing is left of the allow list.
	w.configure("network: {deny: ['group:agents', 'group:registries'], connect_to: {api.test: %q}}", site.addr())
	w.wantBlocked(w.create(w.path("app")), site, "curl -sS https://api.test/", "403")
}

// The config is the manual's own.
func TestTheManualsRecipes(t *testing.T) {
	w := newWorld(t)
	manual, err := os.ReadFile(filepath.Join("..", "docs", "credentials.md"))
	check(t, err)
	_, recipes, _ := strings.Cut(string(manual), "## Recipes")
	_, recipes, _ = strings.Cut(recipes, "```yaml\n")
	recipes, _, _ = strings.Cut(recipes, "```")
	api := w.serveHosts(reply("ok"), recipes, "api.z.ai", "api.tavily.com", "mcp.tavily.com", "api.perplexity.ai",
		"api.semanticscholar.org")
	calls := map[string]string{
		"ZAI_API_KEY": `-H "Authorization: Bearer $ZAI_API_KEY" https://api.z.ai/api/paas/v4/chat/completions`,
		"TAVILY_API_KEY": `-H "Authorization: Bearer $TAVILY_API_KEY" https://api.tavily.com/search ` +
			`"https://mcp.tavily.com/mcp/?tavilyApiKey=$TAVILY_API_KEY"`,
		"PERPLEXITY_API_KEY": `-H "Authorization: Bearer $PERPLEXITY_API_KEY" ` +
			`https://api.perplexity.ai/chat/completions`,
		"S2_API_KEY": `-H "x-api-key: $S2_API_KEY" https://api.semanticscholar.org/graph/v1/paper/search`,
	}
	w.contains("a missing credential", w.try("new", w.repo("app")).stderr, "ZAI_API_KEY is missing")
	for variable := range calls {
		w.setenv(variable, "real-"+variable)
	}
	box := w.create(w.path("app"))
	for variable, call := range calls {
		w.sh(box.Name, "curl -fsS "+call)
		seen := fmt.Sprint(api.last(w).URL, api.last(w).Header)
		if !strings.Contains(seen, "real-"+variable) || strings.Contains(seen, "placeholder") {
			t.Errorf("%s arrived as %s", variable, seen)
		}
	}
}
