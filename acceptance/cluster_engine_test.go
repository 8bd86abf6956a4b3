//go:build acceptance

package acceptance

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

var onCluster = flag.Bool("cluster", false, "make the sandboxes on the cluster of scripts/with-cluster")

// clusterRegistry is reached by this machine, the node and the engine alike.
const clusterRegistry = "localhost:5000"

// newClusterWorld is newWorld for a test that needs a cluster. scripts/test-cluster runs those called TestCluster...
func newClusterWorld(t *testing.T) *world {
	needsCluster(t)
	return newWorld(t)
}

func needsCluster(t testing.TB) {
	if !*onCluster {
		t.Skip("needs a cluster: run `make test-cluster`")
	}
}

func (w *world) namespace() string { return filepath.Base(w.dir) }

// kubectl has to succeed, in the world's namespace.
func (w *world) kubectl(args ...string) string {
	w.t.Helper()
	return w.must("kubectl", append([]string{"--namespace", w.namespace()}, args...)...)
}

// joinCluster gives the world a namespace of its own, which admits only restricted pods.
func (w *world) joinCluster() {
	for name, value := range map[string]string{
		"KUBECONFIG": os.Getenv("KUBECONFIG"), "FOUNDRY_BACKEND": "kubernetes", "FOUNDRY_RESOURCES_PIDS": "0",
		"FOUNDRY_KUBERNETES_NAMESPACE": w.namespace(), "FOUNDRY_KUBERNETES_INIT_IMAGE": testImage,
		"FOUNDRY_KUBERNETES_REGISTRY": clusterRegistry + "/built", "FOUNDRY_KUBERNETES_ARCH": runtime.GOARCH,
	} {
		w.setenv(name, value)
	}
	w.kubectl("create", "--validate=false", "--filename", w.write("namespace.yaml", `
apiVersion: v1
kind: Namespace
metadata: {name: `+w.namespace()+`, labels: {pod-security.kubernetes.io/enforce: restricted}}`))
	w.kubectl("wait", "--for=create", "serviceaccount/default")
	w.atEnd(func() {
		if len(w.podsAndMore("pods,networkpolicies", "")) > 0 {
			w.t.Errorf("left behind:\n%s", w.kubectl("get", "pods,networkpolicies"))
		}
		w.kubectl("delete", "namespace", w.namespace(), "--wait=false")
	})
}

// admitServices lets the namespace have services that start as root.
func (w *world) admitServices() {
	if *onCluster {
		w.kubectl("label", "--overwrite", "namespace", w.namespace(), "pod-security.kubernetes.io/enforce=baseline")
	}
}

// podsAndMore lists the objects of some kinds, but for those that are being deleted.
func (w *world) podsAndMore(kinds, selector string) (found []resource) {
	w.t.Helper()
	const row = `{range .items[*]}{.metadata.name}/{.metadata.annotations.foundry\.sandbox}/{.status.phase}/` +
		`{.metadata.deletionTimestamp} {end}`
	for row := range strings.FieldsSeq(w.kubectl("get", kinds, "--selector", selector, "--output", "jsonpath="+row)) {
		if fields := strings.Split(row, "/"); fields[3] == "" {
			found = append(found, resource{fields[0], fields[1], strings.ToLower(fields[2])})
		}
	}
	return found
}

// pods is the cluster's view of containers.
type pods struct{ w *world }

// owned leaves out the listener of the proofs, which is no sandbox's.
func (p pods) owned(kind string) (found []resource) {
	p.w.t.Helper()
	kinds := map[string]string{"container": "pods", "network": "networkpolicies", "volume": "persistentvolumeclaims"}
	for _, object := range p.w.podsAndMore(kinds[kind], "foundry.home="+cmp.Or(p.w.home.ID(), "none")) {
		if !strings.HasPrefix(object.id, "foundry-listener-") {
			found = append(found, object)
		}
	}
	return found
}

// describe returns every object that the API serves, in any namespace, and the pod's logs.
func (p pods) describe(container string) string {
	kinds := strings.Fields(p.w.kubectl("api-resources", "--verbs=list", "--output=name"))
	all := p.w.kubectl("get", strings.Join(kinds, ","), "--all-namespaces", "--output=json", "--show-managed-fields")
	p.w.contains("what the API serves", all, `"name": "`+container+`"`, `"FOUNDRY_SANDBOX"`, `"kind": "Event"`)
	return all + p.w.kubectl("logs", container, "--all-containers")
}

// podContainers are those of a sandbox's pod that run.
var podContainers = []string{"main", "relay"}

func (p pods) processes(container string) (rows string) {
	for _, name := range podContainers {
		rows += p.in(container, name, "ps -e -o uid=,gid=,pid=,args=") + "\n"
	}
	return rows
}

func (p pods) in(pod, container, script string) string {
	p.w.t.Helper()
	return p.w.kubectl("exec", pod, "--container", container, "--", "sh", "-c", script)
}

func (p pods) sh(container, script string) string { return p.in(container, podContainers[0], script) }

// shAs can choose only among the users that the pod's containers have.
func (p pods) shAs(user, container, script string) string {
	p.w.t.Helper()
	uid, _, _ := strings.Cut(user, ":")
	for _, name := range podContainers {
		if p.in(container, name, "id -u") == uid {
			return p.in(container, name, script)
		}
	}
	p.w.t.Fatalf("no container of %s has the user %s", container, user)
	return ""
}

func (p pods) hostAddress(box sandbox) string {
	return p.w.kubectl("get", "pod", box.Container, "--output", "jsonpath={.status.hostIP}")
}

func (p pods) remove(container string) { p.w.kubectl("delete", "pod", container, "--grace-period=1") }

func (p pods) removeNetworks() { p.w.kubectl("delete", "networkpolicies", "--all") }

// trackRequests has nothing to wait with: what a killed command leaves on a cluster may take a prune.
func (p pods) trackRequests() (await func()) { return nil }

// wantReadOnly checks a command under `--sandbox read-only` that has tried to write. A cluster refuses to run it.
func (w *world) wantReadOnly(r result, said ...string) {
	w.t.Helper()
	if *onCluster {
		w.wantExit(r, 125, "without --sandbox read-only")
	} else {
		w.wantExit(r, 1, said...)
	}
}
