//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// project makes a repository of files, given as name, content, name, content.
func (w *world) project(name string, files ...string) string {
	w.t.Helper()
	for i := 0; i < len(files); i += 2 {
		w.write(name+"/"+files[i], files[i+1])
	}
	w.in(name).must("sh", "-ec", "git init -q; git add .; git commit -qm files")
	return w.path(name)
}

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

func TestAWebProjectWithPostgreSQLRunsTwiceAtOnce(t *testing.T) {
	w := newWorld(t)
	check(t, os.CopyFS(w.path("shop"), os.DirFS("testdata/shop")))
	repo := w.project("shop")
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("DB_PASSWORD", "the host's, which the file must not see")
	shop := func(name, method, item string) string {
		var r result
		url := "http://" + w.hostAddress(name, 3000) + "/" + item
		w.eventually("the shop in "+name, func() bool { r = w.run("curl", "-fsS", "-X", method, url); return r.code == 0 })
		return r.stdout
	}

	making := w.start(w.command(w.bin, "new", repo, "--name", "two", "--network", "none", "--trust"))
	one := w.create(repo, "--name", "one", "--compose-profile", "tools")
	if r := making.wait(); r.code != 0 {
		t.Fatal(r)
	}
	two := w.status("two")

	for _, name := range []string{"one", "two"} {
		w.equal("the tests in "+name, w.sh(name, "cat created.log"), "passed")
	}
	w.equal("the first shop", shop("one", "POST", "jam"), "jam tea")
	w.equal("the second shop", shop("two", "POST", "oil"), "oil tea")
	host, port, _ := strings.Cut(w.hostAddress("two", 5433), ":")
	w.equal("the database from the host", w.with("PGPASSWORD", "letmein").in("shop").must("node", "-e",
		`require("./db")("select min(name) from items", ...process.argv.slice(1)).then(rows => console.log(rows[0]))`, host, port), "oil")
	w.equal("a profile's service, without the proxy", w.sh("one", "curl -fsS admin:8000/shop.env | head -n 1"), "PGHOST=db")
	w.equal("the profile's service elsewhere", w.must("docker", "ps", "-aq", "--filter", "name="+serviceOf(two, "admin")), "")
	w.contains("compose's view", w.must(w.tool("docker-compose"), "-f", one.ComposeFile, "ps", "--services"), "admin", "db", "dev")

	// A service has no route and no proxy, and can change neither its files nor the worktree.
	admin := serviceOf(one, "admin")
	w.equal("a service's confinement", w.must("docker", "exec", admin, "sh", "-c", `
		touch /site/new 2>/dev/null || echo read-only; env | grep -ci proxy
		python3 -c 'import socket; socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)' 2>/dev/null || echo no-raw
		curl -s -o /dev/null app:3128 || echo no-proxy`), "read-only\n0\nno-raw\nno-proxy")
	w.equal("a service's networks", w.must("docker", "inspect", "-f", "{{len .NetworkSettings.Networks}} {{.HostConfig.Dns}}", admin), "1 [127.0.0.2]")

	w.sh("one", "echo kept >node_modules/file")
	w.equal("the volume's files on the host", w.must("ls", one.Worktree+"/node_modules"), "")
	w.foundry("stop", "one")
	w.equal("what runs after stop", w.must("docker", "ps", "-q", "--filter", "name="+serviceOf(one, "")), "")
	w.must("docker", "rm", "-v", one.Container)
	w.foundry("start", "one")
	w.equal("the data after a repair", shop("one", "GET", "")+" "+w.sh("one", "cat node_modules/file"), "jam tea kept")

	w.must("docker", "kill", serviceOf(two, "db"))
	w.equal("the status without a database", w.status("two").Status, "degraded")
	w.foundry("start", "two")
	w.equal("the data after a crash", shop("two", "GET", ""), "oil tea")

	w.foundry("fork", "two", "--name", "three")
	w.equal("the data of a fork", shop("three", "GET", ""), "tea")
	w.foundry("destroy", "three", "--purge")

	w.contains("destroy's words", w.try("destroy", "two").stderr, "volumes", "not kept")
	w.foundry("restore", "two")
	w.equal("the data after restore", shop("two", "GET", ""), "tea")
}

func TestAFailedServiceOrSetUpLeavesNothing(t *testing.T) {
	w := newWorld(t)
	repo := w.project("app", ".foundry.yaml", "volumes: [node_modules]\n"+
		"services:\n  cache: {image: "+testImage+", init: true, command: 'sh -c \"${RUN:-sleep infinity}\"', volumes: [data:/data]}\n"+
		"  web: {image: "+testImage+", depends_on: {cache: {condition: '${WAIT:-service_started}'}}}\n"+
		"setup: ['echo no such $THING; exit 7']\n")
	for _, c := range []struct{ flags, code, want string }{
		{"--env=THING=tool", "setup_failed", "exit code 7\n  no such tool"},
		{"--env=RUN=echo disk full; exit 3,--env=WAIT=service_completed_successfully", "service_failed", "cache ended with exit code 3\n  disk full"},
	} {
		failed := decode[failure](w, w.try(append([]string{"new", repo, "--json"}, strings.Split(c.flags, ",")...)...).stdout)
		w.equal("the code", failed.Error.Code, c.code)
		w.contains("the message", failed.Error.Message, c.want)
		w.wantNothingLeft()
	}
	plain := w.repo("plain")
	for settings, want := range map[string]string{
		"services: {db: {image: " + testImage + ", command: [sh, -c, 'sleep 0.1; echo no password; exit 2']}}": "db ended with exit code 2\n    no password",
		"setup: ['curl -fsS https://refused.test']":                                                            "--allow refused.test",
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
	base := w.image(`printf '#!/bin/sh\necho "$@" >>/installed\n' >/usr/local/bin/apt-get; chmod +x /usr/local/bin/apt-get`)
	repo := w.project("app", ".foundry.yaml", "packages: [jq, bc=1.07]\nsetup: [echo once >>setup.log]\n", "requirements.txt", "",
		"pip.py", "import sys; open('pip.log', 'w').write(' '.join(sys.argv[1:]))")
	w.setenv("FOUNDRY_IMAGE", base)
	w.setenv("FOUNDRY_BUILD_NETWORK", "none")

	box := w.create(repo, "--trust", "--pip-requirements", "auto")
	w.removeImageAtEnd(box.Container)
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

func (w *world) removeImageAtEnd(container string) {
	id := w.must("docker", "inspect", "--format", "{{.Image}}", container)
	w.t.Cleanup(func() {
		w.foundry("destroy-all", "--yes", "--purge")
		w.run("docker", "rmi", id)
	})
}
