//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

// hostAddress returns where the host reaches a port of the sandbox.
func (w *world) hostAddress(name string, port int) string {
	w.t.Helper()
	for _, forward := range decode[[]struct{ Host, Sandbox int }](w, w.foundry("ports", name, "--json")) {
		if forward.Sandbox == port {
			return fmt.Sprint("127.0.0.1:", forward.Host)
		}
	}
	w.t.Fatalf("port %d of %s is not forwarded", port, name)
	return ""
}

func serviceOf(box sandbox, name string) string {
	return strings.TrimSuffix(box.Container, "dev") + name
}

func TestAFailedServiceOrSetUpLeavesNothing(t *testing.T) {
	w := newWorld(t)
	repo := w.project("app", ".foundry.yaml", "volumes: [node_modules]\n"+
		"services:\n  cache: {image: "+testImage+", init: true, "+
		"command: 'sh -c \"${RUN:-sleep infinity}\"', volumes: [data:/data]}\n"+
		"  web: {image: "+testImage+", depends_on: {cache: {condition: '${WAIT:-service_started}'}}}\n"+
		"setup: ['echo no such $THING; exit 7']\n")
	for _, c := range []struct{ flags, code, want string }{
		{"--env=THING=tool", "setup_failed", "exit code 7\n  no such tool"},
		{"--env=RUN=echo disk full; exit 3,--env=WAIT=service_completed_successfully", "service_failed",
			"cache ended with exit code 3\n  disk full"},
	} {
		r := w.try(append([]string{"new", repo, "--json"}, strings.Split(c.flags, ",")...)...)
		failed := decode[failure](w, r.stdout)
		w.equal("the code", failed.Error.Code, c.code)
		w.contains("the message", failed.Error.Message, c.want)
		w.wantNothingLeft()
	}
	plain := w.repo("plain")
	failingService := "services: {db: {image: " + testImage +
		", command: [sh, -c, 'sleep 0.1; echo no password; exit 2']}}"
	for settings, want := range map[string]string{
		failingService: "db ended with exit code 2\n    no password",
		"setup: ['curl -fsS https://refused.test']": "--allow refused.test",
	} {
		w.configure("%s", settings)
		w.wantExit(w.try("new", plain), 1, want)
	}
	w.configure("")

	w.use(variant{tags: "faults"})
	if r := w.with("CRASHPOINT", "kill:setup.stage").try("new", repo); r.code != -1 {
		t.Fatal("not killed:", r)
	}
	w.foundry("prune", "--yes")
	w.wantNothingLeft()
}

func TestAServerThatASetUpCommandLeavesCanGoOnPrinting(t *testing.T) {
	w := newWorld(t)
	w.configure("setup: [%q]", "(until [ -e go ]; do sleep 0.05; done; seq 100000 && seq 100000 >&2 && touch done) &")
	box := w.create(w.repo("app"))

	w.sh(box.Name, "touch go")

	w.eventually("the server to have printed", func() bool { return exists(box.Worktree + "/done") })
}

func TestPackagesAndRequirementsAreInstalled(t *testing.T) {
	w := newWorld(t)
	// No mirror can be reached, so these two only record how they were called.
	base := w.engine().buildImage(`printf '#!/bin/sh\necho "$@" >>/installed\n' >/usr/local/bin/apt-get; ` +
		`chmod +x /usr/local/bin/apt-get`)
	repo := w.project("app", ".foundry.yaml", "packages: [jq, bc=1.07]\nsetup: [echo once >>setup.log]\n",
		"requirements.txt", "", "pip.py", "import sys; open('pip.log', 'w').write(' '.join(sys.argv[1:]))")
	w.configure("tools: {python: none}")
	w.setenv("FOUNDRY_IMAGE", base)
	w.setenv("FOUNDRY_BUILD_NETWORK", "none")

	box := w.create(repo, "--trust", "--pip-requirements", "auto")
	w.engine().removeImageAtEnd(box.Container)
	w.foundry("stop", box.Name)

	w.equal("what was installed", w.sh(box.Name, "tail -n 1 /installed; cat setup.log pip.log"),
		"install -y --no-install-recommends bc=1.07 jq\nonce\ninstall -r /workspace/requirements.txt")
	again := w.try("new", repo, "--name", "again")
	if again.code != 0 || strings.Contains(again.stderr, "Building") {
		t.Error("the image was not reused:", again)
	}
	w.equal("the packages of the next sandbox", w.sh("again", "head -n 1 /installed"), "update")

	// The user's own list doesn't let an image of the repository's run outside the gateway.
	other := w.project("other", ".foundry.yaml", "image: "+base)
	w.setenv("FOUNDRY_IMAGE", "")
	w.configure("packages: [jq, bc=1.07]")
	const installed = "test -e /installed && echo yes || echo no"
	w.equal("packages without trust", w.sh(w.create(other).Name, installed), "no")
	w.foundry("trust", other, "--yes")
	w.equal("packages with trust", w.sh(w.create(other).Name, installed), "yes")
}
