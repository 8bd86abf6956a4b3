//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

// offline returns a view of w that reaches no registry: its proxy is a port on loopback at which nothing listens.
func (w *world) offline() *world { return w.with("HTTPS_PROXY", "http://127.0.0.1:1") }

// publishClaude stands in for a package that is a stub until its install script has run, as Claude Code's is.
// With the argument "stay" it waits for the file /tmp/go, and then reads a file of its package.
func publishClaude(npm *npmRegistry, version string) {
	npm.publish("@anthropic-ai/claude-code", version,
		`{"bin": {"claude": "claude"}, "scripts": {"postinstall": "cp real claude"}}`,
		"claude", "#!/bin/sh\nexit 1\n", "says", "claude "+version+"\n",
		"real", "#!/bin/sh\n"+`[ "$1" != stay ] || until [ -e /tmp/go ]; do sleep 0.1; done`+"\n"+
			`cat "$(dirname "$(readlink -f "$0")")/says"`+"\n")
}

func TestAgentsAreFetchedWhenFirstRunAndUpdatedByBuild(t *testing.T) {
	w := newWorld(t)
	npm, conda := w.newNPMRegistry(), w.newCondaChannel()
	publishClaude(npm, "1.0.0")
	npm.publish("@google/gemini-cli", "1.0.0", `{"bin": {"gemini": "gemini.js"}}`, "gemini.js",
		"#!/usr/bin/env node\nconsole.log(process.env.WHOSE_NODE, process.env.PATH)\n")
	npm.publish("opencode-ai", "1.0.0", `{"bin": {"opencode": "stub"}}`,
		"stub", "#!/bin/sh\necho only a stub; exit 1\n")
	conda.publish("nodejs", "24.0.0", "", "bin/node", "#!/bin/sh\nWHOSE_NODE=own exec /usr/local/bin/node \"$@\"\n")
	conda.publish("tmux", "3.5", "", "bin/tmux", "#!/bin/sh\nPATH=/opt/hidden:/usr/bin:$PATH exec tmux \"$@\"\n")
	conda.publish("gh", "2.90.0", "", "bin/gh", "#!/bin/sh\necho gh version 2.90.0\n")
	npmServer, condaServer := w.serveTLS(npm, npmHost), w.serveTLS(conda, condaHost)
	w.configure("root: read-only\nnetwork: {deny: ['group:registries'], connect_to: {%s: %q, %s: %q}}",
		npmHost, npmServer.addr(), condaHost, condaServer.addr())
	asked := func() (paths string) {
		for _, r := range append(npmServer.requests(), condaServer.requests()...) {
			paths += r.URL.Path + "\n"
		}
		return paths
	}
	// The default image serves the sandboxes, the installer and `build`, so that only one is made and looked into.
	w.useOfflineBaseImage(`mkdir /opt/hidden || exit 0; mv /usr/bin/tmux /opt/hidden; cd /usr/local/bin; rm gh codex
		echo "echo codex of the image" >codex
		(echo "#!/bin/sh"; echo "echo gh version 2.23.0") >gh; chmod +x gh codex`)
	repo := w.repo("app")

	// With no network there is no session and no agent, but a sandbox.
	r := w.try("new", repo, "--name", "closed", "--network", "none", "--", "claude")
	w.wantExit(r, 0, "the image has no tmux", "the image has no claude", "network mode is none", "foundry build")
	w.wantExit(w.try("wait", "closed"), 1, "127")
	w.wantExit(w.try("exec", "closed", "--", "gh"), 0, "too old", "gh version 2.23.0")
	w.equal("the requests", asked(), "")

	r = w.try("new", repo, "--name", "box", "--", "claude", "stay")
	w.wantExit(r, 0, "Fetching tmux 3.5", "claude-code 1.0.0")
	w.contains("the session", w.sh("box", "tmux -L foundry list-sessions"), "main")
	w.equal("the image's own", w.sh("box", "codex"), "codex of the image")
	w.lacks("the requests", asked(), "codex", "gemini", "opencode", "/gh-", "nodejs")

	w.sh("box", `mkdir -p ~/.local/bin; ln -s /bin/false ~/.local/bin/node`)
	r = w.try("exec", "box", "--", "gemini")
	w.equal("gemini's Node and PATH", strings.TrimSpace(r.stdout), "own "+w.sh("box", "echo $PATH"))
	w.contains("its progress", r.stderr, "gemini-cli 1.0.0")
	w.equal("gh, read-only", w.foundry("exec", "box", "--sandbox", "read-only", "--", "gh"), "gh version 2.90.0")
	w.wantExit(w.try("exec", "box", "--", "opencode"), 127, "only a stub")
	w.wantExit(w.try("exec", "box", "--", "touch", "/foundry/tools/programs/x"), 1, "Read-only")
	w.equal("the entries of a stub", fmt.Sprint(w.glob("cache/tools/*/npm/opencode-ai/*")), "[]")

	// A repository's pin changes nothing for the others, although it is newer.
	publishClaude(npm, "3.0.0-next.1")
	publishClaude(npm, "2.0.0")
	pinning := w.project("pinning", ".foundry.yaml", "agents: {versions: {claude: 3.0.0-next.1}}")
	w.create(pinning, "--name", "pinned", "--network", "host-only")
	w.equal("the pinned version", w.sh("pinned", "claude"), "claude 3.0.0-next.1")
	w.contains("the status", w.foundry("status", "pinned"), "claude 3.0.0-next.1")
	before := asked()
	w.equal("the latest, with no network", w.sh("closed", "claude; gh"), "claude 1.0.0\ngh version 2.90.0")
	w.equal("the requests", asked(), before)

	type result struct {
		Programs []struct {
			Name, Version string
			Updated       bool
		}
	}
	w.equal("the update", fmt.Sprint(decode[result](w, w.foundry("build", "--json")).Programs),
		"[{claude 2.0.0 true} {claude 3.0.0-next.1 false} {codex  false} {gemini 1.0.0 false} {opencode  false} "+
			"{tmux 3.5 false} {gh 2.90.0 false}]")
	w.contains("doctor", w.try("doctor").stdout, "claude 2.0.0, gemini 1.0.0")
	w.equal("the next claude", w.sh("box", "claude; touch /tmp/go"), "claude 2.0.0")
	w.foundry("wait", "box")
	w.contains("the one that was running", w.foundry("logs", "box"), "claude 1.0.0")
}
