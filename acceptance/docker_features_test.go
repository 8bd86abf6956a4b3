//go:build acceptance

package acceptance

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
)

// Its user's home is closed to all others, and has a tool that only their profile puts on the PATH.
var imageWithUser = `FROM ` + testImage + `
RUN useradd -m -u 4321 -s /bin/bash app && cd /home/app && mkdir -p .kit/bin .local/bin \
 && echo 'echo kit' >.kit/bin/kit && echo 'echo own' >.local/bin/own && chmod 700 .kit/bin/kit .local/bin/own . \
 && echo 'export APP_KIT=on PATH=$HOME/.kit/bin:$PATH' >>.bashrc && chown -R app . # BASE
LABEL devcontainer.metadata='[{"remoteUser": "app", "containerEnv": {"APP_LABEL": "label", "APP_BOTH": "label"}, \
	"postCreateCommand": "echo label >>/tmp/steps"}]'
`

func TestAFeatureGivesTheSameEnvironmentAsTheReferenceCLI(t *testing.T) {
	w := newWorld(t)
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("FOUNDRY_BUILD_NETWORK", "none")
	w.setenv("DOCKER_BUILDKIT", "0")
	w.configure(noRegistries)
	registry := w.serveRegistry()
	base := "foundry-test-" + strings.ToLower(rand.Text())
	fill := strings.NewReplacer("REGISTRY", registry.host, "BASE", base).Replace
	registry.push("kit/zlib:1", w.feature(`{"id": "zlib", "version": "1.0.0",
		"options": {"level": {"type": "string", "default": "1"}}, "containerEnv": {"APP_Z": "z \"1\""}}`,
		"#!/bin/sh\necho zlib $LEVEL >>/opt/installed"))
	greet := func(word string) {
		feature := w.feature(fill(`{"id": "greet", "version": "1.0.0",
			"options": {"to-whom": {"type": "string", "default": "nobody"},
				"loud": {"type": "boolean", "default": true}},
			"dependsOn": {"REGISTRY/kit/zlib:1": {"level": "9"}}, "capAdd": ["SYS_PTRACE"],
			"containerEnv": {"APP_TOP": "/opt/greet", "APP_BIN": "${APP_TOP}/bin", "PATH": "${APP_BIN}:${PATH}"},
			"onCreateCommand": "echo greet >>/tmp/steps", "postStartCommand": "echo greet starts >>/tmp/steps"}`),
			`#!/bin/sh
			echo greet $LOUD $APP_Z $_REMOTE_USER $_REMOTE_USER_HOME $_CONTAINER_USER $(id -u) >>/opt/installed
			mkdir -p $APP_BIN; echo "echo \"`+word+` $TO_WHOM\"" >$APP_BIN/greet; chmod +x $APP_BIN/greet`)
		registry.push("kit/greet:1", feature)
		registry.push("kit/greet:latest", feature) // The reference CLI looks up what installsAfter names.
	}
	greet("hello")
	w.write("image/Dockerfile", fill(imageWithUser))
	w.must("docker", "build", "--network", "none", "--tag", base, w.path("image"))
	repo := w.project("app", ".devcontainer/devcontainer.json", fill(`{
		"image": "BASE",
		"features": {"REGISTRY/kit/greet:1": {"to-whom": "it's me"}, "./after": {}},
		"containerEnv": {"APP_BOTH": "file"}, "postCreateCommand": "greet >>/tmp/steps",
		"portsAttributes": {"3000": {"label": "Shop", "protocol": "https"}}
	}`), ".devcontainer/after/install.sh", "#!/bin/sh\necho after >>/opt/installed",
		".devcontainer/after/devcontainer-feature.json",
		fill(`{"id": "after", "version": "1.0.0", "installsAfter": ["REGISTRY/kit/greet"]}`))
	const look = "env | grep ^APP_ | sort; cat /opt/installed /tmp/steps; greet; kit; own"
	asked := len(registry.requests())
	wantNoRequest := func(what string) {
		t.Helper()
		w.equal("requests "+what, fmt.Sprint(len(registry.requests())-asked), "0")
	}

	w.atEnd(func() { w.run("docker", "rmi", base) })
	t.Cleanup(func() {
		w.foundry("destroy-all", "--yes", "--purge")
		w.foundry("prune", "--yes")
	})
	untrusted := w.with("FOUNDRY_ROOT", "read-only").try("new", repo, "--name", "untrusted")
	w.contains("the warnings", untrusted.stderr, "asks for features", "--trust")
	w.contains("the command that needs a Feature", untrusted.stderr, "greet: not found")
	w.contains("what trust grants", w.try("trust", repo, "--yes").stderr, "kit/greet:1", "it's me", "./after")
	wantNoRequest("before anything is built")
	made := w.try("new", repo, "--name", "box")
	if made.code != 0 {
		t.Fatal(made)
	}
	w.contains("the refusal", made.stderr, "kit/greet:1: refused, to keep the sandbox closed: capAdd")
	if description := w.engine().describe(w.status("box").Container); strings.Contains(description, `"CAP_SYS_PTRACE`) {
		t.Error("the sandbox has the capability:", description)
	}
	w.contains("the ports", w.foundry("ports", "box"), "https://127.0.0.1:", "3000 (Shop)")
	ours := w.sh("box", look)

	w.git("clone", "-q", repo, "reference/app")
	cli := w.in("reference/app")
	up := decode[struct{ ContainerID string }](w, cli.must(w.tool("devcontainer"), "up", "--workspace-folder", ".",
		"--buildkit", "never", "--update-remote-user-uid-default", "never"))
	theirImage := w.must("docker", "inspect", "--format", "{{.Image}}", up.ContainerID)
	t.Cleanup(func() {
		w.engine().remove(up.ContainerID)
		w.run("docker", "rmi", theirImage)
	})
	w.equal("the environment", ours,
		cli.must(w.tool("devcontainer"), "exec", "--workspace-folder", ".", "sh", "-c", look))
	w.contains("the environment", ours, "APP_BIN=/opt/greet/bin\nAPP_BOTH=file\nAPP_KIT=on\nAPP_LABEL=label\n",
		"zlib 9\ngreet true z \"1\" app /home/app root 0\nafter\ngreet\nlabel\nhello it's me\ngreet starts\n",
		"kit\nown")

	// Neither a tag that moves nor the loss of the image and the cache changes what was trusted.
	greet("changed")
	asked = len(registry.requests())
	if warm := w.try("new", repo, "--name", "warm"); warm.code != 0 || strings.Contains(warm.stderr, "Building") {
		t.Error(warm)
	}
	wantNoRequest("of a warm new")
	w.foundry("destroy", "warm", "--purge")
	container := w.status("box").Container
	opened, built := w.must("docker", "inspect", "--format", "{{.Image}}", container), w.engine().imageOf(container)
	w.foundry("destroy", "box")
	w.must("docker", "rmi", opened, built)
	w.must("rm", "-r", w.home.Cache("features"))
	w.foundry("restore", "box")
	w.equal("the restored sandbox", w.sh("box", "greet; kit"), "hello it's me\nkit")
	if len(registry.requests()) == asked {
		t.Error("the restore fetched nothing")
	}
	w.equal("files with the password", w.run("grep", "-rl", registryPassword, string(w.home)).stdout, "")
}
