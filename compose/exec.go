package compose

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"foundry/internal/backend"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// Engine has the calls that run shell scripts, until the guest program has replaced them.
type Engine struct{ *Docker }

// Scripts returns those calls.
func Scripts(b backend.Backend) *Engine { return &Engine{b.(*Docker)} }

// Command is a program to run in a container that is running.
type Command struct {
	Args []string
	Env  []string // beside the container's own
	User string   // empty for the container's
	Dir  string
	TTY  bool
}

// Streams are a process's standard streams. Any may be nil.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Process is a command that has been started.
type Process struct {
	engine *Engine
	id     string
	tty    bool
	conn   types.HijackedResponse
}

// Exec starts a command. After an error that IsNotRunning knows, it has not run.
func (e *Engine) Exec(ctx context.Context, name backend.ID, command Command, withStdin bool) (*Process, error) {
	created, err := e.api.ContainerExecCreate(ctx, string(name), container.ExecOptions{
		Cmd: command.Args, Env: command.Env, User: command.User, WorkingDir: command.Dir, Tty: command.TTY,
		AttachStdin: withStdin, AttachStdout: true, AttachStderr: true,
		// Docker would take Ctrl-P Ctrl-Q for itself. No keyboard sends this.
		DetachKeys: "ctrl-^,ctrl-_,ctrl-@,ctrl-],ctrl-^,ctrl-@,ctrl-_,ctrl-]",
	})
	if err != nil {
		return nil, e.messages.failure("run a command in the container", ifNotRunning(err))
	}
	conn, err := openStream(ctx, func(ctx context.Context) (types.HijackedResponse, error) {
		return e.api.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{Tty: command.TTY})
	})
	if err != nil {
		return nil, e.messages.failure("run a command in the container", ifNotRunning(err))
	}
	return &Process{engine: e, id: created.ID, tty: command.TTY, conn: conn}, nil
}

// Resize sets the size of the process's terminal.
func (p *Process) Resize(ctx context.Context, columns, rows int) error {
	err := p.engine.api.ContainerExecResize(ctx, p.id, container.ResizeOptions{Width: uint(columns), Height: uint(rows)})
	return p.engine.messages.failure("resize the terminal", err)
}

// Wait carries the streams until the process ends, and returns its exit code.
// Cancelling ctx hangs up, which doesn't end the process.
func (p *Process) Wait(ctx context.Context, streams Streams) (int, error) {
	defer p.conn.Close()
	if err := streams.carry(ctx, p.conn, p.tty); err != nil {
		return 0, err
	}
	// The streams close a moment before the engine has the code.
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		found, err := p.engine.api.ContainerExecInspect(ctx, p.id)
		if err != nil || !found.Running {
			return found.ExitCode, p.engine.messages.failure("get the command's exit code", err)
		}
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func (s Streams) carry(ctx context.Context, conn types.HijackedResponse, tty bool) error {
	defer context.AfterFunc(ctx, conn.Close)()
	unreadable := make(chan error, 1)
	if s.Stdin != nil {
		go feed(conn, s.Stdin, unreadable)
	}
	var err error
	if tty {
		_, err = io.Copy(orDiscard(s.Stdout), conn.Reader)
	} else {
		output := newReadAhead(conn.Reader)
		defer output.stop()
		_, err = stdcopy.StdCopy(orDiscard(s.Stdout), orDiscard(s.Stderr), output)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case cause := <-unreadable:
		return fmt.Errorf("read the command's input: %w", cause)
	default:
	}
	// The engine resets a connection on which input was left unread.
	if isReset(err) {
		return nil
	}
	return err
}

// feed copies stdin. A failure to write only means that the process has stopped reading.
func feed(conn types.HijackedResponse, stdin io.Reader, unreadable chan<- error) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := stdin.Read(buffer)
		if _, closed := conn.Conn.Write(buffer[:n]); closed != nil {
			return
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				unreadable <- err
			}
			if conn.CloseWrite() != nil {
				conn.Close()
			}
			return
		}
	}
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

func isReset(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "read" && errors.Is(err, syscall.ECONNRESET)
}

// attach joins a container's streams.
func (e *Engine) attach(ctx context.Context, name backend.ID, options container.AttachOptions) (types.HijackedResponse, error) {
	options.Stream = true
	conn, err := openStream(ctx, func(ctx context.Context) (types.HijackedResponse, error) {
		return e.api.ContainerAttach(ctx, string(name), options)
	})
	return conn, e.messages.failure("attach to the container", err)
}

// StartAndHear is Start, and returns the first line that the container prints:
// nothing, if it has printed none within a second.
func (e *Engine) StartAndHear(ctx context.Context, name backend.ID) (string, error) {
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

// RunOnce runs a service's command in a container that lasts no longer, and
// returns its exit code.
func (e *Engine) RunOnce(ctx context.Context, helper backend.Container, owner backend.Owner, streams Streams) (code int, err error) {
	service := hardened(helper, owner)
	service.NetworkMode = "none"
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
	defer func() {
		err = errors.Join(err, e.Remove(ctx, backend.Resource{Kind: backend.KindContainer, ID: id, Name: string(id)}))
	}()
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
	ended, failed := e.api.ContainerWait(ctx, string(id), container.WaitConditionNotRunning)
	select {
	case result := <-ended:
		return int(result.StatusCode), nil
	case err := <-failed:
		return 0, e.messages.failure("wait for the container", err)
	}
}

// WithContainer runs a service's container for as long as use takes. The service
// must end with its stdin: then a foundry that is killed leaves no container behind.
func (e *Engine) WithContainer(ctx context.Context, beside backend.ID, helper backend.Container, owner backend.Owner, use func(backend.ID) error) (err error) {
	service := hardened(helper, owner)
	service.NetworkMode, service.Hostname = "container:"+string(beside), ""
	request, err := convert(service)
	if err != nil {
		return err
	}
	request.config.OpenStdin, request.config.StdinOnce, request.config.AttachStdin = true, true, true
	request.host.LogConfig, request.host.AutoRemove = container.LogConfig{Type: "none"}, true
	id, err := e.create(ctx, request, "")
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, e.Remove(ctx, backend.Resource{Kind: backend.KindContainer, ID: id, Name: string(id)}))
	}()
	conn, err := e.attach(ctx, id, container.AttachOptions{Stdin: true, Stdout: true})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := e.Start(ctx, id); err != nil {
		return err
	}
	return use(id)
}
