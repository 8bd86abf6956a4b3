// Package compose is the Docker back end. It turns a spec into a compose project, which is
// what compose.yaml shows, and that into calls of the Engine API. It makes every call to
// Docker, and may know nothing of git, commands or policy. It is not an API.
package compose

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"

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
type Driver struct {
	// SocketDir is a private folder. While it exists, all connections to one machine share an ssh login.
	SocketDir string
}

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
	backend.Pusher
	backend.Loader
	backend.RootKeeper
	backend.Pauser
	backend.Meter
	backend.Prover
	backend.SubnetLister
} = (*Docker)(nil)

// Open reaches an engine and agrees on an API version with it.
func (d Driver) Open(ctx context.Context, at backend.Endpoint, report progress.Reporter) (backend.Backend, error) {
	api, err := d.newClient(at)
	if err != nil {
		return nil, err
	}
	e := &engine{api: api, messages: &messages{endpoint: at, socketDir: d.SocketDir, report: report}}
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

func (d Driver) newClient(at backend.Endpoint) (*client.Client, error) {
	transport := &http.Transport{MaxIdleConns: 6, IdleConnTimeout: 30 * time.Second}
	caller, host := &http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}, at.Host
	if at.OverSSH() {
		host = "tcp://" + client.DummyHost
	}
	api, err := client.NewClientWithOpts(client.WithHTTPClient(caller), client.WithHost(host))
	if err != nil {
		return nil, fault.New(fault.Engine, "%q is not the address of a Docker engine: %w", at.Host, err).
			Hint(checkAddress)
	}
	if at.Remote() {
		link, err := d.newLink(at)
		if err != nil {
			return nil, err
		}
		// The library's streams never take a proxy, so the calls must not depend on one.
		transport.DialContext, transport.Proxy = link.dial, nil
	}
	// Not earlier: the library configures only a plain transport.
	caller.Transport = boundedTransport{caller.Transport}
	return api, nil
}
