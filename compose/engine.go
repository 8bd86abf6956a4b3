// Package compose is the Docker back end. It turns a spec into a compose project, which is
// what compose.yaml shows, and that into calls of the Engine API. It makes every call to
// Docker, and may know nothing of git, commands or policy. It is not an API.
package compose

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/timing"
)

const (
	// oldestAPI is Docker 20.10's, the first that can keep the host off a bridge.
	oldestAPI   = "1.41"
	pingTimeout = 20 * time.Second
)

// Driver is the backend.Driver of Docker engines.
type Driver struct{}

// Docker runs containers and their networks on one engine.
type Docker struct {
	*engine
	images
}

// engine is a connection to one engine.
type engine struct {
	api       *client.Client
	messages  *messages
	factsLock sync.Mutex
	facts     *backend.Facts
}

var _ interface {
	backend.Builder
	backend.Loader
	backend.RootKeeper
	backend.Pauser
	backend.Meter
	backend.SubnetLister
} = (*Docker)(nil)

// Open reaches an engine and agrees on an API version with it.
func (Driver) Open(ctx context.Context, at backend.Endpoint, report progress.Reporter) (backend.Backend, error) {
	api, err := newClient(at)
	if err != nil {
		return nil, err
	}
	e := &engine{api: api, messages: &messages{endpoint: at, report: report}}
	bounded, cancel := context.WithTimeoutCause(ctx, pingTimeout, unanswered{pingTimeout})
	defer cancel()
	pong, err := api.Ping(bounded)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		if over, ok := errors.AsType[ended](err); ok {
			err = over.cause
		}
		return nil, e.messages.unreachable(err)
	}
	if versions.LessThan(pong.APIVersion, oldestAPI) {
		const tooOld = "the engine at %s has API version %q, too old to isolate a sandbox"
		return nil, fault.New(fault.Engine, tooOld, at.Host, pong.APIVersion).Hint("install Docker 20.10 or later")
	}
	api.NegotiateAPIVersionPing(pong)
	return &Docker{e, images{engine: e, hasBuildKit: pong.BuilderVersion != build.BuilderV1}}, nil
}

func newClient(at backend.Endpoint) (*client.Client, error) {
	if strings.HasPrefix(at.Host, "ssh://") {
		const remote = "the Docker engine at %s is on another machine, and can't see this one's files"
		return nil, fault.New(backend.CodeUnseen, remote, at.Host).
			Hint("use a local engine: `docker context use default`, or run foundry on that machine")
	}
	transport := &http.Transport{MaxIdleConns: 6, IdleConnTimeout: 30 * time.Second}
	if at.TLSDir != "" || at.SkipVerify {
		config, err := tlsconfig.Client(tlsOptions(at))
		if err != nil {
			return nil, fault.New(fault.Engine, "read Docker's certificates: %w", err).
				Hint("check DOCKER_CERT_PATH, or the Docker context")
		}
		transport.TLSClientConfig = config
	}
	caller := &http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}
	api, err := client.NewClientWithOpts(client.WithHTTPClient(caller), client.WithHost(at.Host))
	if err != nil {
		return nil, fault.New(fault.Engine, "%q is not the address of a Docker engine: %w", at.Host, err).
			Hint("check DOCKER_HOST, or the Docker context")
	}
	// Not earlier: the library configures only a plain transport.
	caller.Transport = boundedTransport{caller.Transport}
	return api, nil
}

// Facts asks the engine about itself, once.
func (e *engine) Facts(ctx context.Context) (backend.Facts, error) {
	e.factsLock.Lock()
	defer e.factsLock.Unlock()
	if e.facts != nil {
		return *e.facts, nil
	}
	defer timing.Step(ctx, "ask Docker about itself")()
	info, err := e.api.Info(ctx)
	if err != nil {
		return backend.Facts{}, e.messages.failure("ask Docker about itself", err)
	}
	at := e.messages.endpoint
	if info.OSType != "linux" {
		return backend.Facts{}, fault.New(fault.Engine, "the engine at %s runs %s containers", at.Host, info.OSType).
			Hint("switch it to Linux containers")
	}
	has := func(option string) bool {
		named := func(given string) bool { return strings.HasPrefix(given, "name="+option) }
		return slices.ContainsFunc(info.SecurityOptions, named)
	}
	e.facts = &backend.Facts{
		Endpoint: at, ID: info.ID, Version: info.ServerVersion, CPUs: info.NCPU,
		Arch:     strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(info.Architecture),
		Rootless: has("rootless"), Remapped: has("userns"), SELinux: has("selinux"),
		Seccomp:      has("seccomp") && !has("seccomp,profile=unconfined"),
		LimitsMemory: info.MemoryLimit, LimitsSwap: info.SwapLimit,
		LimitsCPU: info.CPUCfsQuota, LimitsPIDs: info.PidsLimit,
		Snap: strings.HasPrefix(info.DockerRootDir, "/var/snap/"),
	}
	return *e.facts, nil
}
