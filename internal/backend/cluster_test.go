//go:build cluster

package backend_test

import (
	"crypto/rand"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"foundry/internal/config"
	"foundry/internal/kube"
)

func TestAClusterKeepsTheContract(t *testing.T) {
	if os.Getenv("KUBECONFIG") == "" {
		t.Fatal("this test needs the private cluster: run it with scripts/with-cluster")
	}
	kubectl := func(args ...string) {
		if output, err := exec.Command("kubectl", args...).CombinedOutput(); err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, output)
		}
	}
	const image = "foundry-test:latest"
	namespace := "contract-" + strings.ToLower(rand.Text())
	kubectl("create", "namespace", namespace)
	t.Cleanup(func() { kubectl("delete", "namespace", namespace, "--wait=false") })
	kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	kubectl("-n", namespace, "wait", "--for=create", "serviceaccount/default")
	at, err := kube.Find(os.Getenv, config.Kubernetes{
		Namespace: namespace, Storage: 1 << 30, InitImage: image, Arch: runtime.GOARCH,
		StartTimeout: config.Duration(2 * time.Minute),
	})
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := kube.Open(at, nil)
	if err != nil {
		t.Fatal(err)
	}
	testContract(t, cluster, image, netip.MustParsePrefix("127.1.0.0/24"))
}
