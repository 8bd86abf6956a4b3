package compose

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	api "github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"

	"foundry/internal/fault"
	"foundry/internal/timing"
)

// uninterrupted lets a change finish after Ctrl-C. Docker would finish it
// anyway, and a rollback that ran ahead of it would miss the result.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(ctx), changeLimits.silence, unanswered{changeLimits.silence})
}

// CreateContainer makes the container of one of the project's services.
func (e *Engine) CreateContainer(ctx context.Context, project *types.Project, name string) error {
	defer timing.Step(ctx, "create a container")()
	service := project.Services[name]
	request, err := convert(service)
	if err != nil {
		return err
	}
	if err := request.joinProject(project, service); err != nil {
		return err
	}
	_, err = e.create(ctx, request, service.ContainerName)
	return err
}

func (e *Engine) create(ctx context.Context, request containerRequest, name string) (id string, err error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := e.api.ContainerCreate(ctx, &request.config, &request.host, &request.network, nil, name)
	e.passOn(created.Warnings...)
	return created.ID, e.mountFailure("create the container", err)
}

// Start starts a container. One that runs already is no error.
func (e *Engine) Start(ctx context.Context, name string) error {
	defer timing.Step(ctx, "start a container")()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	return e.mountFailure("start the container", e.api.ContainerStart(ctx, name, container.StartOptions{}))
}

// attach joins a container's streams.
func (e *Engine) attach(ctx context.Context, name string, options container.AttachOptions) (api.HijackedResponse, error) {
	options.Stream = true
	conn, err := openStream(ctx, func(ctx context.Context) (api.HijackedResponse, error) {
		return e.api.ContainerAttach(ctx, name, options)
	})
	return conn, e.failure("attach to the container", err)
}

// StartAndHear is Start, and returns the first line that the container prints:
// nothing, if it has printed none within a second.
func (e *Engine) StartAndHear(ctx context.Context, name string) (string, error) {
	conn, err := e.attach(ctx, name, container.AttachOptions{Stdout: true})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := e.Start(ctx, name); err != nil {
		return "", err
	}
	if err := conn.Conn.SetReadDeadline(time.Now().Add(time.Second)); err != nil {
		return "", err
	}
	// The engine sends each write as one frame, behind a header.
	const header = 8
	if _, err := conn.Reader.Discard(header); err == nil {
		if line, err := conn.Reader.ReadSlice('\n'); err == nil {
			return strings.TrimSpace(string(line)), nil
		}
	}
	return "", nil
}

func (e *Engine) mountFailure(doing string, err error) error {
	if err != nil {
		for _, sign := range []string{"bind source path does not exist", "Mounts denied", "mount a directory onto a file"} {
			if strings.Contains(err.Error(), sign) {
				return e.Unseen(engineReason{err})
			}
		}
	}
	return e.failure(doing, err)
}

// Unseen is the failure of an engine that can't see the host's files.
func (e *Engine) Unseen(evidence error) error {
	return fault.New(CodeUnseen, "the Docker engine at %s can't see the worktree: %w", e.Endpoint.Host, evidence).
		Hint("use an engine on this machine, and share the foundry home with its VM or set FOUNDRY_HOME to a shared folder")
}

// Stop ends a container, by force once grace has passed. A missing one is no error.
func (e *Engine) Stop(ctx context.Context, name string, grace time.Duration) error {
	ctx = withLimits(ctx, limits{silence: changeLimits.silence + grace, reply: changeLimits.reply})
	err := e.api.ContainerStop(ctx, name, container.StopOptions{Timeout: new(int(grace.Round(time.Second).Seconds()))})
	if IsGone(err) {
		return nil
	}
	return e.failure("stop the container", err)
}

// Unpause lets a paused container go on.
func (e *Engine) Unpause(ctx context.Context, name string) error {
	return e.failure("unpause the container", e.api.ContainerUnpause(ctx, name))
}

// Condition is the engine's word on one container.
type Condition struct {
	Exists, Running, Paused bool
	// OutOfMemory says that the kernel has killed one of its processes for memory.
	OutOfMemory bool
}

// Inspect asks after a container.
func (e *Engine) Inspect(ctx context.Context, name string) (Condition, error) {
	found, err := e.api.ContainerInspect(ctx, name)
	if IsGone(err) {
		return Condition{}, nil
	}
	if err != nil {
		return Condition{}, e.failure("inspect the container", err)
	}
	state := found.State
	return Condition{Exists: state.Status != container.StateDead, Running: state.Running, Paused: state.Paused, OutOfMemory: state.OOMKilled}, nil
}

// RunOnce runs a service's command in a container that lasts no longer, and
// returns its exit code.
func (e *Engine) RunOnce(ctx context.Context, service types.ServiceConfig, streams Streams) (code int, err error) {
	request, err := convert(service)
	if err != nil {
		return 0, err
	}
	hasInput := streams.Stdin != nil
	request.config.OpenStdin, request.config.StdinOnce, request.config.AttachStdin = hasInput, hasInput, hasInput
	request.host.LogConfig = container.LogConfig{Type: "none"}
	id, err := e.create(ctx, request, "")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, e.Remove(ctx, Resource{Kind: KindContainer, ID: id, Name: id})) }()
	conn, err := e.attach(ctx, id, container.AttachOptions{Stdin: hasInput, Stdout: true, Stderr: true})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := e.Start(ctx, id); err != nil {
		return 0, err
	}
	if err := streams.carry(ctx, conn, false); err != nil {
		return 0, err
	}
	ended, failed := e.api.ContainerWait(ctx, id, container.WaitConditionNotRunning)
	select {
	case result := <-ended:
		return int(result.StatusCode), nil
	case err := <-failed:
		return 0, e.failure("wait for the container", err)
	}
}

// Kill ends a container at once, and waits until it has. One that isn't running is no error.
func (e *Engine) Kill(ctx context.Context, name string) error {
	err := e.api.ContainerKill(ctx, name, "SIGKILL")
	if IsNotRunning(err) {
		return nil
	}
	return e.failure("kill the container", err)
}
