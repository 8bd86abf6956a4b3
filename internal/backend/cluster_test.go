//go:build cluster

package backend_test

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"foundry/internal/config"
	"foundry/internal/kube"
	"foundry/state"
)

func TestAClusterKeepsTheContract(t *testing.T) {
	if os.Getenv("KUBECONFIG") == "" {
		t.Fatal("this test needs the private cluster: run it with scripts/with-cluster")
	}
	packageGuest(t)
	const image = "foundry-test:latest"
	namespace := "contract-" + strings.ToLower(rand.Text())
	kubeconfig := withTheManualsRole(t, namespace)
	at, err := kube.Find(func(string) string { return kubeconfig }, config.Kubernetes{
		Namespace: namespace, Storage: 1 << 30, InitImage: image, Arch: runtime.GOARCH,
		StartTimeout: config.Duration(2 * time.Minute),
	})
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := kube.Open(at, state.Home(t.TempDir()), nil)
	if err != nil {
		t.Fatal(err)
	}
	testContract(t, cluster, image, netip.MustParsePrefix("127.1.0.0/24"))
}

// packageGuest puts the guest beside the test's program, which the proof of isolation would otherwise take for it.
func packageGuest(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-o", filepath.Join(filepath.Dir(self), "foundry-relay-linux-"+runtime.GOARCH),
		"foundry/cmd/foundry-relay")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the guest: %v\n%s", err, output)
	}
}

// withTheManualsRole makes a restricted namespace, and returns the kubeconfig of a user who has only that Role in it.
func withTheManualsRole(t *testing.T, namespace string) (kubeconfig string) {
	kubectl := func(input string, args ...string) string {
		t.Helper()
		var complaint strings.Builder
		command := exec.Command("kubectl", append([]string{"--namespace", namespace}, args...)...)
		command.Stdin, command.Stderr = strings.NewReader(input), &complaint
		output, err := command.Output()
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, &complaint)
		}
		return strings.TrimSpace(string(output))
	}
	kubectl("", "create", "namespace", namespace)
	t.Cleanup(func() { kubectl("", "delete", "namespace", namespace, "--wait=false") })
	kubectl("", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	kubectl("", "wait", "--for=create", "serviceaccount/default")

	page, unread := os.ReadFile("../../docs/kubernetes.md")
	kubeconfig = filepath.Join(t.TempDir(), "config")
	administrators := kubectl("", "config", "view", "--flatten")
	if err := errors.Join(unread, os.WriteFile(kubeconfig, []byte(administrators), 0o600)); err != nil {
		t.Fatal(err)
	}
	kubectl(regexp.MustCompile("apiVersion: rbac[^`]*").FindString(string(page)), "create", "-f", "-")
	kubectl("", "create", "serviceaccount", "user")
	kubectl("", "create", "rolebinding", "user", "--role=foundry", "--serviceaccount="+namespace+":user")
	token := kubectl("", "create", "token", "user")
	kubectl("", "--kubeconfig", kubeconfig, "config", "set-credentials", "role", "--token", token)
	kubectl("", "--kubeconfig", kubeconfig, "config", "set-context", "--current", "--user", "role")
	return kubeconfig
}
