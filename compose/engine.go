// Package compose holds a sandbox's compose project, and every call to Docker.
// It is not an API.
package compose

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"

	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/timing"
)

// The codes of what an engine that does answer may say.
const (
	CodeRefused fault.Code = "engine_refused"
	CodeUnseen  fault.Code = "engine_cannot_see_files"
)

const (
	// oldestAPI is Docker 20.10's, the first that can keep the host off a bridge.
	oldestAPI     = "1.41"
	answerTimeout = 20 * time.Second
)

// Engine is a connection to one Docker engine.
type Engine struct {
	Endpoint Endpoint
	api      *client.Client
	report   progress.Reporter
	warned   sync.Map

	factsLock sync.Mutex
	facts     *Facts
}

// Connect reaches an engine and agrees on an API version with it. report gets the engine's warnings.
func Connect(ctx context.Context, endpoint Endpoint, report progress.Reporter) (*Engine, error) {
	if strings.HasPrefix(endpoint.Host, "ssh://") {
		return nil, fault.New(CodeUnseen, "the Docker engine at %s is on another machine, and can't see this one's files", endpoint.Host).
			Hint("use a local engine: `docker context use default`, or run foundry on that machine")
	}
	transport := &http.Transport{MaxIdleConns: 6, IdleConnTimeout: 30 * time.Second}
	if endpoint.TLSDir != "" || endpoint.SkipVerify {
		config, err := tlsconfig.Client(endpoint.tlsOptions())
		if err != nil {
			return nil, fault.New(fault.Engine, "read Docker's certificates: %w", err).Hint("check DOCKER_CERT_PATH, or the Docker context")
		}
		transport.TLSClientConfig = config
	}
	caller := &http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}
	api, err := client.NewClientWithOpts(client.WithHTTPClient(caller), client.WithHost(endpoint.Host))
	if err != nil {
		return nil, fault.New(fault.Engine, "%q is not the address of a Docker engine: %w", endpoint.Host, err).Hint("check DOCKER_HOST, or the Docker context")
	}
	// Not earlier: the library configures only a plain transport.
	caller.Transport = boundedTransport{caller.Transport}
	engine := &Engine{Endpoint: endpoint, api: api, report: report}
	patient, cancel := context.WithTimeoutCause(ctx, answerTimeout, unanswered{answerTimeout})
	defer cancel()
	pong, err := api.Ping(patient)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		if over, ok := errors.AsType[ended](err); ok {
			err = over.cause
		}
		return nil, engine.silent(err)
	}
	if versions.LessThan(pong.APIVersion, oldestAPI) {
		return nil, fault.New(fault.Engine, "the engine at %s has API version %q, too old to isolate a sandbox", endpoint.Host, pong.APIVersion).
			Hint("install Docker 20.10 or later")
	}
	api.NegotiateAPIVersionPing(pong)
	return engine, nil
}

func (e *Engine) silent(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.Engine, "you have no permission to use Docker at %s", e.Endpoint.Host).
			Hint("add yourself to the docker group and log in again, or use rootless Docker")
	}
	const hint = "start Docker, or point DOCKER_HOST or `docker context use` at an engine that runs"
	if client.IsErrConnectionFailed(err) {
		return fault.New(fault.Engine, "Docker does not answer at %s", e.Endpoint.Host).Hint(hint)
	}
	return fault.New(fault.Engine, "Docker does not answer at %s: %w", e.Endpoint.Host, err).Hint(hint)
}

// failure gives Docker's own reason for a call that failed, and nil for one that didn't.
func (e *Engine) failure(doing string, err error) error {
	over, cutShort := errors.AsType[ended](err)
	switch {
	case cutShort && errors.As(over.cause, new(unanswered)):
		return e.silent(over.cause)
	case cutShort:
		return over.cause
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case client.IsErrConnectionFailed(err):
		return e.silent(err)
	}
	return fault.New(CodeRefused, "%s: %w", doing, engineReason{err})
}

// passOn shows, once, what the engine has said as it dropped a setting and went on.
func (e *Engine) passOn(warnings ...string) {
	for _, warning := range warnings {
		// A sandbox's network is meant to lead nowhere.
		if warning == "" || strings.HasPrefix(warning, "IPv4 forwarding is disabled") {
			continue
		}
		if _, again := e.warned.LoadOrStore(warning, true); !again {
			e.report.Warn("Docker says: %s", warning)
		}
	}
}

type engineReason struct{ error }

func (r engineReason) Unwrap() error { return r.error }

func (r engineReason) Error() string {
	return strings.TrimPrefix(r.error.Error(), "Error response from daemon: ")
}

// IsGone reports whether the engine said that a thing doesn't exist.
func IsGone(err error) bool { return cerrdefs.IsNotFound(err) }

// IsNotRunning reports whether the engine refused an exec for want of a running container.
func IsNotRunning(err error) bool { return IsGone(err) || cerrdefs.IsConflict(err) }

// Facts is what foundry needs to know of an engine.
type Facts struct {
	ID      string
	Version string
	// Arch is the engine's CPU as Go names it.
	Arch     string
	CPUs     int
	Rootless bool
	Remapped bool // users are shifted by userns-remap
	SELinux  bool
	// Seccomp says that containers get a filter on their system calls.
	Seccomp bool
	// These are false where the kernel can't enforce that limit.
	LimitsMemory, LimitsSwap, LimitsCPU, LimitsPIDs bool
	// Snap marks Ubuntu's snap package of Docker.
	Snap bool
}

// Facts asks the engine about itself, once.
func (e *Engine) Facts(ctx context.Context) (Facts, error) {
	e.factsLock.Lock()
	defer e.factsLock.Unlock()
	if e.facts != nil {
		return *e.facts, nil
	}
	defer timing.Step(ctx, "ask Docker about itself")()
	info, err := e.api.Info(ctx)
	if err != nil {
		return Facts{}, e.failure("ask Docker about itself", err)
	}
	if info.OSType != "linux" {
		return Facts{}, fault.New(fault.Engine, "the engine at %s runs %s containers", e.Endpoint.Host, info.OSType).Hint("switch it to Linux containers")
	}
	has := func(option string) bool {
		return slices.ContainsFunc(info.SecurityOptions, func(o string) bool { return strings.HasPrefix(o, "name="+option) })
	}
	e.facts = &Facts{
		ID: info.ID, Version: info.ServerVersion, CPUs: info.NCPU,
		Arch:     strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(info.Architecture),
		Rootless: has("rootless"), Remapped: has("userns"), SELinux: has("selinux"),
		Seccomp:      has("seccomp") && !has("seccomp,profile=unconfined"),
		LimitsMemory: info.MemoryLimit, LimitsSwap: info.SwapLimit, LimitsCPU: info.CPUCfsQuota, LimitsPIDs: info.PidsLimit,
		Snap: strings.HasPrefix(info.DockerRootDir, "/var/snap/"),
	}
	return *e.facts, nil
}
