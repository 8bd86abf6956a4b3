//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestClusterRunsClaudeCodeAndNeverHoldsTheKey(t *testing.T) {
	w := newClusterWorld(t)
	const key = "sk-ant-api03-the-real-key-of-the-cluster-0123456789"
	model := w.serveHosts(w.fakeClaude("env >agent.env && git add . && git commit -m 'Work by the agent'", "All done."),
		"", "api.anthropic.com")
	w.setenv("ANTHROPIC_API_KEY", key)
	repo := w.repo("app")
	box := w.create(repo)
	claude, err := filepath.EvalSymlinks(filepath.Join(os.Getenv("FOUNDRY_TEST_TOOLS"), "bin", "claude"))
	check(t, err)
	// The image has a link to this place.
	w.sh(box.Name, "mkdir -p /opt/tools/bin")
	w.foundry("cp", claude, box.Name+":/opt/tools/bin/claude")

	said := w.foundry("exec", box.Name, "--", "claude", "-p", "Commit something", "--dangerously-skip-permissions")

	w.contains("Claude's answer", said, "All done.")
	turns := 0
	for _, r := range model.requests() {
		if r.URL.Path == "/v1/messages" {
			turns++
			w.equal("the key that the model saw", r.Header.Get("X-Api-Key"), key)
		}
	}
	if turns < 2 {
		t.Errorf("the model had %d turns, want a tool call and an answer", turns)
	}
	w.wantSecretHidden(box, "ANTHROPIC_API_KEY", key)
	w.in(repo).foundry("merge", box.Name)
	w.equal("what was merged", w.in(repo).git("log", "-1", "--format=%s"), "Work by the agent")
}

func TestClusterTakesASandboxFromDockerAndGivesItBack(t *testing.T) {
	w := newClusterWorld(t)
	docker := w.with("FOUNDRY_BACKEND", "")
	before := docker.createWithWork(w.repo("app"))
	w.foundry("checkpoint", "box", "docker")
	w.equal("the pods", fmt.Sprint(w.engine().owned("container")), "[]")
	w.foundry("destroy", "box")

	docker.foundry("restore", "box", "--backend", "kubernetes")
	w.equal("the pods", fmt.Sprint(len(w.engine().owned("container"))), "1")
	w.equal("on the cluster", w.sh("box", fingerprint), before)
	changed := w.sh("box", "echo cluster >>staged.txt; echo note >~/note;"+fingerprint)
	w.foundry("destroy", "box")

	docker.with("FOUNDRY_FILES", "shared").foundry("restore", "box")
	w.equal("the claims", fmt.Sprint(w.engine().owned("volume")), "[]")
	w.equal("back on Docker", w.sh("box", fingerprint), changed)
	w.contains("the host's worktree", w.readFile(w.status("box").Worktree+"/staged.txt"), "cluster")
	w.contains("its checkpoints", w.foundry("checkpoint", "box", "--list"), "docker")
}

func TestClusterGetsWhatFoundryBuildsFromARegistry(t *testing.T) {
	w := newClusterWorld(t)
	repo := w.project("app", "Dockerfile", "FROM "+testImage+"\nRUN echo "+w.namespace()+" >/built\nENV OWN=variable\n",
		".devcontainer.json", `{"build": {"dockerfile": "Dockerfile"}, "remoteEnv": {"COPY": "${containerEnv:OWN}"}}`)
	w.setenv("FOUNDRY_IMAGE", "")
	w.configure("root: read-only\nbuild: {network: none}")
	without := w.with("FOUNDRY_KUBERNETES_REGISTRY", "")
	w.wantExit(without.try("new", repo, "--trust"), 1, "kubernetes.registry")
	w.wantExit(w.try("new", repo, "--image", clusterRegistry+"/missing"), 1, "no such image")
	w.wantNothingLeft()

	w.wantExit(w.try("new", repo, "--trust", "--name", "one"), 0, "Pushing "+clusterRegistry+"/built/foundry-sandbox:")
	w.equal("what the image has", w.sh("one", "cat /built; echo $COPY"), w.namespace()+"\nvariable")
	// What the registry has takes no engine, and what a sandbox has run takes no registry.
	w.withoutEngine().create(repo, "--name", "two")
	w.foundry("stop", "two")
	w.equal("after a start", without.withoutEngine().sh("two", "cat /built"), w.namespace())
}

// enforce switches NetworkPolicy for the whole cluster.
func enforce(t testing.TB, how string) {
	t.Helper()
	if out, err := exec.Command("../scripts/cluster", "enforce", how).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// This one is not parallel, so it has the cluster to itself.
func TestClusterThatIgnoresPoliciesIsRefused(t *testing.T) {
	needsCluster(t)
	w := makeWorld(t).warm()
	repo := w.repo("app")
	box := w.create(repo, "--name", "lost")
	w.sh("lost", "echo draft >draft")
	w.equal("its labels after the proof", fmt.Sprint(w.podsAndMore("pods", "foundry.proving")), "[]")
	listener := w.kubectl("get", "pod", "foundry-listener-"+w.home.ID(), "--output", "jsonpath={.status.podIP}")
	w.eventually("the control to close", func() bool {
		return w.try("exec", "lost", "--", "curl", "-sm5", "--http0.9", "--noproxy", "*", listener+":7001").code == 7
	})

	w.kubectl("create", "--filename", w.write("dns.yaml", `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: dns}
spec: {podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 53}]}]}`))
	w.wantExit(w.try("new", repo), 1, "NetworkPolicy dns", "way out")
	w.kubectl("delete", "networkpolicy", "dns")

	t.Cleanup(func() { enforce(t, "on") })
	w.engine().remove(box.Container)
	enforce(t, "off")
	const refusal = "doesn't enforce NetworkPolicy"
	made := w.start(w.command(w.bin, "new", repo, "--name", "open"))
	comesBack := w.start(w.command(w.bin, "start", "lost"))
	w.equal("what doctor finds", w.doctor(), "isolation:fail")
	w.wantExit(made.wait(), 1, refusal)
	w.wantExit(comesBack.wait(), 1, refusal)
	w.equal("the sandboxes", w.foundry("list", "--quiet"), "lost")
	for _, kind := range []string{"container", "network", "volume"} {
		for _, left := range w.engine().owned(kind) {
			if left.sandbox != "lost" || left.state == "running" {
				t.Errorf("there is the %s %v", kind, left)
			}
		}
	}

	// The proof waits for a policy that comes late.
	late := w.start(w.command(w.bin, "exec", "lost", "--", "cat", "draft"))
	w.eventually("a pod that is being proved", func() bool {
		return strings.Contains(w.kubectl("get", "pods", "--selector", "foundry.proving"), "Init:")
	})
	enforce(t, "on")
	w.wantExit(late.wait(), 0, "draft")
}
