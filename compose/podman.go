package compose

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"

	"foundry/internal/backend"
	"foundry/internal/fault"
)

// Podman is driven by its Docker API. This file has the few calls that need its own API, on the same socket.

// podmanKey leads to an *atomic.Bool, which a call sets if Podman answers it. The client library shows no headers.
type podmanKey struct{}

func notePodman(response *http.Response) {
	if podman, asked := response.Request.Context().Value(podmanKey{}).(*atomic.Bool); asked {
		podman.Store(response.Header.Get("Libpod-Api-Version") != "")
	}
}

// callPodman makes one call of Podman's own API. in is nil for a GET.
func callPodman[In, Out any](ctx context.Context, e *engine, path string, in *In) (out Out, err error) {
	method, body := http.MethodGet, []byte(nil)
	if in != nil {
		method = http.MethodPost
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://podman/v4.0.0/libpod"+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return e.api.Dialer()(ctx) }
	transport := boundedTransport{RoundTripper: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := transport.RoundTrip(request)
	if errors.As(err, new(ended)) {
		return out, err
	} else if err != nil {
		return out, ended{e.messages.unreachable(err)}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return out, err
	}
	if response.StatusCode < http.StatusBadRequest {
		if len(text) > 0 {
			err = json.Unmarshal(text, &out)
		}
		return out, err
	}
	var refusal struct{ Message string }
	if json.Unmarshal(text, &refusal) != nil {
		refusal.Message = response.Status
	}
	if response.StatusCode == http.StatusConflict {
		return out, cerrdefs.ErrConflict.WithMessage(refusal.Message)
	}
	return out, errors.New(refusal.Message)
}

// podmanInfo stands in for Docker's, in which Podman makes up an id and claims limits that it can't set.
type podmanInfo struct {
	Host struct {
		Arch, Kernel, CgroupVersion, NetworkBackend string
		CPUs                                        int
		CgroupControllers                           []string
		OCIRuntime                                  struct{ Name string }
		Security                                    struct{ Rootless, SeccompEnabled, SELinuxEnabled bool }
	}
	Store   struct{ GraphRoot, GraphDriverName string }
	Version struct{ Version string }
}

func (e *engine) askPodman(ctx context.Context) (backend.Facts, error) {
	info, err := callPodman[struct{}, podmanInfo](ctx, e, "/info", nil)
	return podmanFacts(info), e.messages.failure("ask Podman about itself", err)
}

func podmanFacts(info podmanInfo) backend.Facts {
	host := info.Host
	has := func(controller string) bool { return slices.Contains(host.CgroupControllers, controller) }
	facts := backend.Facts{
		ID: "podman:" + info.Store.GraphRoot, Name: "Podman", Version: info.Version.Version, Kernel: host.Kernel,
		Arch: host.Arch, CPUs: host.CPUs,
		Rootless: host.Security.Rootless, SELinux: host.Security.SELinuxEnabled, Seccomp: host.Security.SeccompEnabled,
		LimitsMemory: has("memory"), LimitsSwap: has("memory"), LimitsCPU: has("cpu"), LimitsPIDs: has("pids"),
		LimitsFix: limitsFix(host.Security.Rootless, host.CgroupVersion == "v2"),
		// Its Docker API ignores a container's wish for another.
		Runtimes:     []string{host.OCIRuntime.Name},
		NoNameServer: true, ReopensTop: true,
	}
	if host.NetworkBackend == "cni" {
		facts.Traps = append(facts.Traps, backend.Trap{
			Problem: "this Podman makes its networks with CNI, which foundry was never run with",
			Fix:     "if `foundry new` fails, set network_backend to netavark in containers.conf",
		})
	}
	if info.Store.GraphDriverName == "vfs" {
		facts.Traps = append(facts.Traps, backend.Trap{
			Problem: "this Podman stores images with vfs, which copies the whole image for each container",
			Fix:     "set driver to overlay in storage.conf",
		})
	}
	return facts
}

// createPodmanNetwork makes a network without a name server. Podman ignores inhibit_ipv4, and its Docker
// API always adds that server, for which the host takes an address on the bridge.
func (e *engine) createPodmanNetwork(ctx context.Context, name string, options network.CreateOptions) error {
	type subnet struct {
		Subnet string `json:"subnet"`
	}
	type request struct {
		Name     string            `json:"name"`
		Driver   string            `json:"driver"`
		Internal bool              `json:"internal"`
		DNS      bool              `json:"dns_enabled"`
		Subnets  []subnet          `json:"subnets"`
		Labels   map[string]string `json:"labels"`
	}
	_, err := callPodman[request, struct{}](ctx, e, "/networks/create", &request{
		Name: name, Driver: options.Driver, Internal: options.Internal, Labels: options.Labels,
		Subnets: []subnet{{options.IPAM.Config[0].Subnet}},
	})
	return err
}

// forPodman asks for the same container in the words that Podman needs.
func (r *containerRequest) forPodman() {
	for target, text := range r.host.Tmpfs {
		options := slices.DeleteFunc(strings.Split(text, ","), func(option string) bool {
			return option == "" || strings.HasPrefix(option, "gid=")
		})
		for i, option := range options {
			if strings.HasPrefix(option, "uid=") {
				options[i] = "U" // the container's user, which is the only owner that it takes
			}
		}
		r.host.Tmpfs[target] = strings.Join(append(options, "notmpcopyup"), ",")
	}
	if r.host.NetworkMode.IsUserDefined() {
		// It leaves the bridge and the container a link-local address each, which leads to the host.
		r.host.Sysctls = maps.Collect(maps.All(r.host.Sysctls))
		r.host.Sysctls["net.ipv6.conf.all.disable_ipv6"] = "1"
	}
}

// checkUnused refuses a network that a container runs on, as Docker does. Podman, given its id, would remove it.
func (e *engine) checkUnused(ctx context.Context, joined backend.Resource) error {
	if !e.podman {
		return nil
	}
	on := filters.NewArgs(filters.Arg("network", joined.Name))
	running, err := e.api.ContainerList(ctx, container.ListOptions{Filters: on})
	return cmp.Or(err, fault.OnlyIf(len(running) > 0, errors.New("a container runs on it")))
}

// initHelper prepares a helper. An attach would do that too, and lose the reason for a failure.
func (d *Docker) initHelper(ctx context.Context, id, beside backend.ID) error {
	if beside != "" {
		if status, err := d.Inspect(ctx, beside); err != nil {
			return err
		} else if !status.Running {
			return d.messages.failure("start the container", backend.ErrNotRunning)
		}
	}
	return d.messages.mountFailure("start the container", d.initContainer(ctx, id))
}

// initContainer does all of a start but run the program, unless that is done already.
func (e *engine) initContainer(ctx context.Context, id backend.ID) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	_, err := callPodman[struct{}, struct{}](ctx, e, "/containers/"+string(id)+"/init", &struct{}{})
	return err
}

// checkIsOverdue reports whether a container still waits for a health check that should have run.
func checkIsOverdue(found container.InspectResponse) bool {
	health, check := found.State.Health, found.Config.Healthcheck
	if !found.State.Running || health == nil || health.Status != container.Starting || check == nil {
		return false
	}
	last, err := time.Parse(time.RFC3339Nano, found.State.StartedAt)
	if n := len(health.Log); n > 0 && health.Log[n-1].End.After(last) {
		last = health.Log[n-1].End
	}
	return err == nil && time.Since(last) > check.Interval+time.Second
}

// runHealthCheck stands in for the timer of systemd's by which Podman runs one, since many hosts have no systemd.
func (e *engine) runHealthCheck(ctx context.Context, id string) error {
	_, err := callPodman[struct{}, struct{}](ctx, e, "/containers/"+id+"/healthcheck", nil)
	// A conflict says that the container has ended meanwhile.
	return fault.OnlyIf(!cerrdefs.IsConflict(err), err)
}

// shortTags are an image's tags as Docker spells them. Podman names a registry in each.
func shortTags(tags []string) (short []string) {
	for _, tag := range tags {
		if tag != "<none>:<none>" {
			short = append(short, strings.TrimPrefix(strings.TrimPrefix(tag, "docker.io/library/"), "localhost/"))
		}
	}
	return short
}
