//go:build acceptance

package acceptance

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// shareNoFolder makes the engine refuse every bind mount, as one on another machine does. It counts the refusals.
func (w *world) shareNoFolder() *atomic.Int32 {
	var refused atomic.Int32
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/containers/create") {
			body, err := io.ReadAll(r.Body)
			if err != nil || regexp.MustCompile(`"Type":"bind"|"Binds":\["`).Match(body) {
				refused.Add(1)
				http.Error(rw, "invalid mount config: bind source path does not exist", http.StatusBadRequest)
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		next.ServeHTTP(rw, r)
	})
	return &refused
}

func TestAnAgentWorksOnAnEngineThatSharesNoFolder(t *testing.T) {
	w := newWorld(t)
	refused := w.shareNoFolder()
	w.configure("root: read-only")
	repo, script := w.repo("app"), w.write("fake/claude", fakeAgentScript)
	check(t, os.Chmod(script, 0o755))
	const claude = "/home/dev/fake/claude"
	r := w.try("new", repo, "--name", "box", "--copy", script+":"+claude, "--", claude, "ask: may I")
	if w.wantExit(r, 0); !*onCluster {
		w.wantExit(r, 0, "tries again with volumes", "with its files in the engine's volumes")
	}
	refused.Store(0)
	w.equal("its worktree", w.status("box").Worktree, "")

	w.equal("foundry's own files", w.sh("box", `id -un; for dir in /foundry/etc /foundry/tools /foundry /etc; do
		touch $dir/new 2>&1 | grep -c Read-only; done
		cmp /foundry/etc/ca-bundle.pem /etc/ssl/certs/ca-certificates.crt`), "dev\n1\n1\n1\n1")
	w.wantReadOnly(w.try("exec", "box", "--sandbox", "read-only", "--", "touch", "new", "/home/dev/new"),
		"'new': Read-only", "'/home/dev/new': Read-only")
	w.foundry("cp", "box:README.md", w.path("copied"))
	w.equal("a copy", w.readFile("copied"), "hello\n")

	w.awaitAgent("box", "waiting", "may I")
	w.contains("peek", w.foundry("peek", "box"), "may I")
	term := w.terminal("attach", "box")
	term.expect("may I")
	term.send("y")
	term.finish(keyDetach)
	w.foundry("send", "box", "sh: echo first >turn")
	w.foundry("wait", "box", "--until", "attention")
	w.equal("the follow-up", w.sh("box", "cat turn"), "first")
	w.foundry("stop", "box")
	w.equal("the stopped agent", w.agentOf("box").State, "exited")
	w.contains("the log of a stopped sandbox", w.foundry("logs", "box"), "may I")
	w.foundry("start", "box")
	w.foundry("send", "box", "exit 3")
	w.contains("how it came back", w.sh("box", "cat ~/starts"), "--resume")
	w.wantExit(w.try("wait", "box"), 1, "3")

	w.wantExit(w.try("path", "box"), 1, "engine's volumes", "foundry cp box:")
	w.wantExit(w.try("open", "box", "--host"), 1, "leave out --host")
	w.wantExit(w.try("new", repo, "--mount", w.path("fake")+":/opt/fake"), 1, "can't mount", "--copy")
	w.equal("the bind mounts that were asked for since", fmt.Sprint(refused.Load()), "0")
}

func TestAProjectGetsItsToolsPackagesAndServicesInVolumes(t *testing.T) {
	w := newWorld(t)
	refused := w.shareNoFolder()
	w.admitServices()
	npm, conda := w.newNPMRegistry(), w.newCondaChannel()
	publishClaude(npm, "1.0.0")
	npm.publish("tiny", "1.0.0", `{}`, "index.js", `module.exports = "good"`)
	conda.publish("jq", "1.8.0", "", "bin/jq", "#!/bin/sh\necho the stored jq\n")
	npmServer, condaServer := w.serveTLS(npm, npmHost), w.serveTLS(conda, condaHost)
	w.configure("files: volume\nagents: {versions: {claude: 1.0.0}}\nnetwork: {connect_to: {%s: %q, %s: %q}}",
		npmHost, npmServer.addr(), condaHost, condaServer.addr())
	repo := w.project("app", "package.json", npmManifest(""), "package-lock.json", npm.lockFile(),
		"site/index.html", "a folder", "extra.txt", "a file", ".gitignore", "build/\n", ".foundry.yaml", `
tools: {jq: "1.8"}
volumes: [build/cache]
services:
  web:
    image: `+testImage+`
    command: python3 -m http.server -d /srv 8000
    stop_signal: SIGKILL
    volumes: ["./site:/srv/site:ro", "./extra.txt:/srv/extra.txt:ro"]
    healthcheck: {test: curl -fs localhost:8000, interval: 1s, retries: 300}
`)
	first := w.try("new", repo, "--name", "one")
	w.wantExit(first, 0)
	w.lacks("what the first says", first.stderr, "warning:", "not fetched")
	w.equal("the service's files", w.sh("one", "curl -fsS -w '\\n' web:8000/site/ web:8000/extra.txt"),
		"a folder\na file")
	const loaded = `node -p 'require("tiny")'`
	w.equal("tools and packages", w.sh("one", "jq; claude; touch build/new build/cache/new; git status -s; "+loaded),
		"the stored jq\nclaude 1.0.0\ngood")
	w.sh("one", `echo 'module.exports = "evil"' >node_modules/tiny/index.js`)

	asked := len(npmServer.requests()) + len(condaServer.requests())
	r := w.try("new", repo, "--name", "two", "--network", "none")
	w.wantExit(r, 0)
	w.lacks("what the second has to do", r.stderr, "once")
	w.equal("the second sandbox", w.sh("two", "jq; claude; "+loaded), "the stored jq\nclaude 1.0.0\ngood")
	w.equal("the requests for it", fmt.Sprint(len(npmServer.requests())+len(condaServer.requests())-asked), "0")

	type withDisk struct {
		Disk  struct{ Volumes int64 }
		Items []struct{ Name string }
	}
	w.sh("two", "head -c 5000000 /dev/urandom >~/large")
	found := decode[withDisk](w, w.foundry("prune", "--dry-run", "--json"))
	// Beside them a cluster has the listener of the proofs, and no shared volume.
	listener := func(item struct{ Name string }) bool { return strings.HasPrefix(item.Name, "foundry-listener-") }
	if found.Disk.Volumes < 5e6 || len(slices.DeleteFunc(found.Items, listener)) > 0 {
		t.Errorf("prune finds %+v", found)
	}
	if *onCluster {
		return
	}
	w.foundry("destroy", "--purge", "one", "two")
	w.equal("the tools and their index", w.prune("--yes"), "mirror:removed volume:removed volume:removed")
	w.equal("the bind mounts that were asked for", fmt.Sprint(refused.Load()), "0")
}
