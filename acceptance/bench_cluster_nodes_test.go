//go:build acceptance

package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// bareCluster is a real API server with nothing behind it, and a stand-in for the scheduler and the kubelets.
type bareCluster struct {
	w          *world
	kubeconfig string
	client     *http.Client
	// server and pods are URLs.
	server, pods string
	// ownCalls counts the stand-in's.
	ownCalls atomic.Int64
}

// startBareCluster returns one with the world's namespace, and makes that the cluster of a view of w.
func (w *world) startBareCluster() *bareCluster {
	cmd := exec.Command("../scripts/cluster", "bare")
	lifeline, err := cmd.StdinPipe()
	check(w.t, err)
	check(w.t, cmd.Start())
	kubeconfig := strings.Replace(w.readFile(os.Getenv("KUBECONFIG")), ":6443", ":6444", 1)
	c := &bareCluster{kubeconfig: w.write("bare", kubeconfig)}
	c.w = w.with("KUBECONFIG", c.kubeconfig)
	ctx, stop := context.WithCancel(context.Background())
	var nodes sync.WaitGroup
	w.t.Cleanup(func() {
		stop()
		nodes.Wait()
		check(w.t, lifeline.Close())
		check(w.t, cmd.Wait())
	})
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	check(w.t, err)
	c.client, err = rest.HTTPClientFor(config)
	check(w.t, err)
	c.server, c.pods = config.Host, config.Host+"/api/v1/namespaces/"+w.namespace()+"/pods"
	w.eventually("the API server", func() bool {
		return c.call(ctx, http.MethodGet, c.server+"/readyz", "", discard) == nil
	})
	c.w.kubectl("create", "--validate=false", "--filename", w.path("namespace.yaml"))
	c.w.kubectl("create", "serviceaccount", "default")
	nodes.Go(func() { c.playNodes(ctx, &nodes) })
	return c
}

func discard(reply io.Reader) error {
	_, err := io.Copy(io.Discard, reply)
	return err
}

func (c *bareCluster) call(ctx context.Context, method, url, body string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	request.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, */*")
	reply, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, url, reply.Status)
	}
	return read(reply.Body)
}

// runningPod is past its init container, so foundry opens no stream to it.
const runningPod = `{"status": {"phase": "Running", "podIP": "127.0.0.1",
	"initContainerStatuses": [{"name": "init", "ready": true, "state": {"terminated": {"exitCode": 0}}}],
	"containerStatuses": [{"name": "main", "ready": true, "state": {"running": {}}}]}}`

// playNodes gives each new pod a node, says that it runs, and confirms its deletion.
func (c *bareCluster) playNodes(ctx context.Context, busy *sync.WaitGroup) {
	const podsPerNode = 100
	do := func(method, path, body string) {
		c.ownCalls.Add(1)
		if err := c.call(ctx, method, c.pods+"/"+path, body, discard); err != nil && ctx.Err() == nil {
			c.w.t.Errorf("the stand-in for the nodes: %v", err)
		}
	}
	started, ended, seen := map[string]bool{}, map[string]bool{}, ""
	follow := func(events io.Reader) error {
		for decoder := json.NewDecoder(events); ; {
			var event struct {
				Object struct {
					Metadata struct{ Name, DeletionTimestamp, ResourceVersion string }
				}
			}
			if err := decoder.Decode(&event); err != nil {
				return err
			}
			// An error has no version, so the next watch begins with all pods.
			seen = event.Object.Metadata.ResourceVersion
			switch pod := event.Object.Metadata; {
			case pod.Name != "" && !started[pod.Name]:
				started[pod.Name] = true
				binding := fmt.Sprintf(`{"metadata": {"name": %q}, "target": {"name": "node-%d"}}`,
					pod.Name, len(started)/podsPerNode)
				busy.Go(func() {
					do(http.MethodPost, pod.Name+"/binding", binding)
					do(http.MethodPatch, pod.Name+"/status", runningPod)
				})
			case pod.DeletionTimestamp != "" && !ended[pod.Name]:
				ended[pod.Name] = true
				busy.Go(func() { do(http.MethodDelete, pod.Name, `{"gracePeriodSeconds": 0}`) })
			}
		}
	}
	// The server ends a watch that falls behind.
	for ctx.Err() == nil {
		err := c.call(ctx, http.MethodGet, c.pods+"?watch=true&resourceVersion="+seen, "", follow)
		if ctx.Err() == nil && !errors.Is(err, io.EOF) {
			c.w.t.Errorf("the stand-in's watch: %v", err)
			return
		}
	}
}

var requestCount = regexp.MustCompile(
	`(?m)^apiserver_request_total\{.*resource="(?:pods|persistentvolumeclaims|networkpolicies)".* (\S+)$`)

// callsDuring counts what the server has answered of foundry's three kinds, less the stand-in's calls.
func (c *bareCluster) callsDuring(work func()) float64 {
	total := func() float64 {
		sum := -float64(c.ownCalls.Load())
		for _, match := range requestCount.FindAllStringSubmatch(c.w.kubectl("get", "--raw", "/metrics"), -1) {
			sum += c.w.number(match[1])
		}
		return sum
	}
	before := total()
	work()
	return total() - before
}
