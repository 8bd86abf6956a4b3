// Package compose is the Docker back end. It turns a spec into a compose project, which is
// what compose.yaml shows, and that into calls of the Engine API. It makes every call to
// Docker, and may know nothing of git, commands or policy. It is not an API.
package compose

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/progress"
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
	podman    bool
}

var _ interface {
	backend.Builder
	backend.Loader
	backend.RootKeeper
	backend.Pauser
	backend.Meter
	backend.Prover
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
	var podman atomic.Bool
	pong, err := api.Ping(context.WithValue(bounded, podmanKey{}, &podman))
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
	e.podman = podman.Load()
	return &Docker{e, images{engine: e, hasBuildKit: !e.podman && pong.BuilderVersion != build.BuilderV1}}, nil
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
