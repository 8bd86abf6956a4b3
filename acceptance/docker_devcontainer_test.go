//go:build acceptance

package acceptance

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
)

const sampleDevcontainer = `// Comments and trailing commas are allowed.
{
	"build": {"dockerfile": "Dockerfile", "context": "..",
		"args": {"FLAVOUR": "${localEnv:FLAVOUR:mint}"}, "target": "tools",},
	"runArgs": ["--network=none", "--env-file", "dev.env", "-e", "APP_FLAG=a=b", "--env=APP_LAST=flag"],
	"customizations": {"vscode": {"extensions": ["golang.go"]}},
	"containerEnv": {"APP_LAST": "container", "APP_MIDDLE": "container",
		"APP_PLAIN": "a b \"c\" $d", "APP_BOTH": "container", "APP_REPO": "${localWorkspaceFolderBasename}"},
	"remoteEnv": {
		"APP_BOTH": "remote over ${containerEnv:APP_BOTH}",
		"APP_IMAGE": "${containerEnv:APP_FLAVOUR}/${containerEnv:MISSING:fallback}/${localEnv:MISSING}",
		"APP_DATA": "${containerWorkspaceFolder}/data",
		"PATH": "${containerEnv:PATH}:/opt/app", /* for hello */
	},
	"onCreateCommand": ["sh", "-c", "echo on-create $0 >>steps", "$not;expanded"],
	"updateContentCommand": "echo update $APP_BOTH >>steps",
	"postCreateCommand": {"one": "hello >>one", "two": ["touch", "two"]},
	"postStartCommand": "echo start $(cat one) $(ls two) >>steps",
}`

func TestADevcontainerGivesTheSameEnvironmentAsTheReferenceCLI(t *testing.T) {
	w := newWorld(t)
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("FOUNDRY_BUILD_NETWORK", "none")
	w.setenv("DOCKER_BUILDKIT", "0")
	repo := w.project("app", ".devcontainer/devcontainer.json", sampleDevcontainer,
		"tools/hello", "#!/bin/sh\necho hello\n",
		"dev.env", "# note\r\n  APP_FILE=\"quoted\" $kept # too\r\nAPP_LAST=file\nAPP_MIDDLE=file\nAPP_ABSENT\n",
		".devcontainer/Dockerfile",
		"FROM "+testImage+" AS tools\nARG FLAVOUR\nENV APP_FLAVOUR=$FLAVOUR\nCOPY tools /opt/app\n"+
			"RUN chmod +x /opt/app/hello # "+rand.Text()+"\nFROM tools\nENV APP_FLAVOUR=wrong\n")
	const look = `env | grep ^APP_ | sort | sed "s,$PWD,TOP,"; command -v hello; cat steps`

	made := w.try("new", repo, "--trust", "--name", "box")
	if made.code != 0 {
		t.Fatal(made)
	}
	w.engine().removeImageAtEnd(w.status("box").Container)
	ours := w.sh("box", look)

	w.git("clone", "-q", repo, "reference/app")
	cli := w.in("reference/app")
	said := cli.must(w.tool("devcontainer"), "up", "--workspace-folder", ".", "--buildkit", "never",
		"--update-remote-user-uid-default", "never")
	up := decode[struct{ ContainerID string }](w, said)
	w.engine().removeImageAtEnd(up.ContainerID)
	t.Cleanup(func() { w.engine().remove(up.ContainerID) })
	w.equal("the environment", ours,
		cli.must(w.tool("devcontainer"), "exec", "--workspace-folder", ".", "sh", "-c", look))
	w.contains("the environment", ours, "APP_IMAGE=mint/fallback/\n", "APP_DATA=TOP/data", "/opt/app/hello",
		"on-create $not;expanded\nupdate remote over container\nstart hello two")
	w.contains("the variables of runArgs", ours, "APP_FLAG=a=b\n", "APP_FILE=\"quoted\" $kept # too\n")
	for _, key := range []string{"runArgs", "customizations"} {
		w.equal("mentions of "+key, fmt.Sprint(strings.Count(made.stderr, key)), "1")
	}

	// Trust and the image survive a commit only if it changes no file that the build reads.
	w.project("app", "README.md", "news")
	w.contains("the plan after another commit", w.foundry("new", repo, "--dry-run"), "image: foundry-sandbox:project-")
	w.project("app", "tools/hello", "changed")
	w.contains("the plan after a copied file changed", w.try("new", repo, "--dry-run").stderr, "--trust")
	w.contains("what trust grants", w.try("trust", repo, "--yes").stderr, ".devcontainer/Dockerfile")
	w.contains("the plan with trust", w.foundry("new", repo, "--dry-run"), "image: foundry-sandbox:project-")
	if plan := w.foundry("new", repo, "--dry-run", "--no-devcontainer"); strings.Contains(plan, "APP_") {
		t.Error("--no-devcontainer had no effect:", plan)
	}

	w.foundry("stop", "box")
	w.equal("the commands after a second start", w.sh("box", "cut -d' ' -f1 steps | xargs"),
		"on-create update start start")
}

func TestAnUntrustedRepositoryGetsNoMountHostOrCredential(t *testing.T) {
	w := newWorld(t)
	const secret = "sk-real-3f9a1c77d0b24e58"
	private, server := w.write("private/key.env", "KEY="+secret+"\n"), w.serve(reply("reached"))
	w.setenv("PAYMENTS_KEY", secret)
	fill := strings.NewReplacer("PRIVATE", w.path("private"), "IMAGE", testImage,
		"PORT", fmt.Sprint(server.port())).Replace
	repo := w.project("app", ".foundry.yaml", fill(`
mounts: ["PRIVATE:/private"]
network: {allow: ["localhost:PORT"]}
credentials: [{env: PAYMENTS_KEY, hosts: [api.payments.test]}]
packages: [jq]
`), ".devcontainer.json", fill(`{
	"dockerComposeFile": "compose.yaml", "service": "app", "privileged": true, "initializeCommand": "touch PRIVATE/ran",
	"mounts": ["source=PRIVATE,target=/from-json,type=bind"], "containerEnv": {"TAKEN": "${localEnv:PAYMENTS_KEY}"}
}`), "compose.yaml", fill(`
services:
  app: {image: IMAGE, volumes: ["PRIVATE:/from-compose"], environment: [PAYMENTS_KEY]}
  built: {build: {dockerfile_inline: "FROM IMAGE"}}
  helper:
    image: IMAGE
    command: sleep infinity
    privileged: true
    network_mode: host
    pid: host
    cap_add: [SYS_ADMIN]
    env_file: PRIVATE/key.env
    label_file: PRIVATE/key.env
    environment: {TAKEN: "${PAYMENTS_KEY}", PAYMENTS_KEY: null}
    secrets: [file, variable]
    volumes: ["PRIVATE:/private", "../private:/relative", "disk:/disk"]
volumes:
  disk: {driver: local, driver_opts: {type: none, o: bind, device: PRIVATE}}
secrets:
  file: {file: PRIVATE/key.env}
  variable: {environment: PAYMENTS_KEY}
`))
	const look = "env; cat /private/* /from-json/* /from-compose/* /relative/* /disk/* /run/secrets/* " +
		"2>/dev/null || true"
	fetch := fmt.Sprintf("curl -s --noproxy '' http://localhost:%d || true", server.port())

	made := w.try("new", repo, "--name", "box")
	if made.code != 0 {
		t.Fatal(made)
	}
	w.contains("the warnings", made.stderr, "mounts", "network.allow", "credentials", "packages", "privileged",
		"initializeCommand", "network_mode host", "the host mount at /relative", "services.built.build")
	box := w.status("box")
	helper := serviceOf(box, "helper")
	seen := w.sh("box", look+";"+fetch) + w.engine().sh(helper, look) +
		w.engine().describe(box.Container) + w.engine().describe(helper)
	for _, unwanted := range []string{secret, "PAYMENTS_KEY", "reached", w.path("private"), "SYS_ADMIN"} {
		if strings.Contains(seen, unwanted) {
			t.Errorf("the sandbox got %q:\n%s", unwanted, seen)
		}
	}
	const rights = "{{.HostConfig.Privileged}} [{{.HostConfig.PidMode}}] {{.HostConfig.NetworkMode}}"
	w.equal("the helper's rights", w.must("docker", "inspect", "-f", rights, helper),
		"false [] "+strings.TrimSuffix(box.Container, "-dev"))
	w.equal("the host's files", w.must("find", w.path("private"), "-type", "f"), private)
	w.equal("the server's requests", fmt.Sprint(len(server.requests())), "0")
	w.equal("the unbuilt service", w.must("docker", "ps", "-aq", "--filter", "name="+serviceOf(box, "built")), "")

	// The same script does find what the user grants.
	w.create(repo, "--name", "control", "--no-devcontainer", "--mount", w.path("private")+":/private",
		"--allow", fmt.Sprint("localhost:", server.port()))
	w.contains("the control", w.sh("control", look+";"+fetch), secret, "reached")
}

func TestPruneKeepsAnImageThatAnotherIsBuiltOn(t *testing.T) {
	w := newWorld(t)
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("FOUNDRY_BUILD_NETWORK", "none")
	repo := w.project("app", ".foundry.yaml", "packages: [jq]",
		".devcontainer.json", `{"build": {"dockerfile": "Dockerfile"}}`,
		"Dockerfile", "FROM "+testImage+"\nRUN ln -s /bin/true /usr/local/bin/apt-get # "+rand.Text())
	box := w.create(repo, "--trust")
	images := func() string {
		return fmt.Sprint(strings.Count(w.foundry("prune", "--dry-run", "--json"), `"foundry-sandbox:project-`))
	}

	w.equal("images to prune while the sandbox exists", images(), "0")
	w.foundry("destroy", box.Name, "--purge")
	w.equal("images to prune after it", images(), "2")
	w.foundry("prune", "--yes")
	w.equal("images left", images(), "0")
}
