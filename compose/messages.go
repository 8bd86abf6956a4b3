package compose

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/progress"
)

// messages turns one engine's errors and warnings into foundry's.
type messages struct {
	endpoint  backend.Endpoint
	socketDir string
	report    progress.Reporter
	shown     sync.Map
}

// failure gives Docker's own reason for a call that failed, and nil for one that didn't.
func (m *messages) failure(doing string, err error) error {
	over, cutShort := errors.AsType[ended](err)
	switch {
	case cutShort && (errors.As(over.cause, new(unanswered)) || errors.As(over.cause, new(*linkError))):
		return m.unreachable(over.cause)
	case cutShort:
		return over.cause
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case client.IsErrConnectionFailed(err):
		return m.unreachable(err)
	}
	return fault.New(backend.CodeRefused, "%s: %w", doing, engineReason{err})
}

// mountFailure is failure for a call in which the engine looks at the host's paths.
func (m *messages) mountFailure(doing string, err error) error {
	signs := []string{"bind source path does not exist", "Mounts denied", "mount a directory onto a file"}
	for _, sign := range signs {
		if says(err, sign) {
			return backend.Unseen(m.endpoint, engineReason{err})
		}
	}
	return m.failure(doing, err)
}

func (m *messages) unreachable(err error) error {
	if m.endpoint.Remote() {
		return remoteFailure(m.endpoint, m.socketDir, err)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.Engine, "you have no permission to use Docker at %s", m.endpoint.Host).
			Hint("add yourself to the docker group and log in again, or use rootless Docker")
	}
	const hint = "start Docker, or Podman's socket with `systemctl --user enable --now podman.socket` " +
		"(on a Mac, `podman machine start`), or point DOCKER_HOST or `docker context use` at an engine that runs"
	if client.IsErrConnectionFailed(err) {
		return fault.New(fault.Engine, "Docker does not answer at %s", m.endpoint.Host).Hint(hint)
	}
	return fault.New(fault.Engine, "Docker does not answer at %s: %w", m.endpoint.Host, err).Hint(hint)
}

type engineReason struct{ error }

func (r engineReason) Unwrap() error { return r.error }

func (r engineReason) Error() string {
	return strings.TrimPrefix(r.error.Error(), "Error response from daemon: ")
}

// notRunning is backend.ErrNotRunning in the engine's words.
type notRunning struct{ error }

func (n notRunning) Unwrap() []error { return []error{n.error, backend.ErrNotRunning} }

// Podman gives some refusals no status of their own, so that only their words tell.
const (
	podmanWrongState = "container state improper"
	podmanNameTaken  = "name is already in use"
)

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

func isNameTaken(err error) bool { return cerrdefs.IsConflict(err) || says(err, podmanNameTaken) }

// ifNotRunning marks the engine's refusal of a call that needs a running container.
func ifNotRunning(err error) error {
	if cerrdefs.IsNotFound(err) || cerrdefs.IsConflict(err) || says(err, podmanWrongState) {
		return notRunning{err}
	}
	return err
}

// unlessGone drops the error for a thing that doesn't exist.
func unlessGone(err error) error {
	return fault.OnlyIf(!cerrdefs.IsNotFound(err), err)
}
