package compose

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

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
func (e *Engine) Exec(ctx context.Context, name string, command Command, withStdin bool) (*Process, error) {
	created, err := e.api.ContainerExecCreate(ctx, name, container.ExecOptions{
		Cmd: command.Args, Env: command.Env, User: command.User, WorkingDir: command.Dir, Tty: command.TTY,
		AttachStdin: withStdin, AttachStdout: true, AttachStderr: true,
		// Docker would take Ctrl-P Ctrl-Q for itself. No keyboard sends this.
		DetachKeys: "ctrl-^,ctrl-_,ctrl-@,ctrl-],ctrl-^,ctrl-@,ctrl-_,ctrl-]",
	})
	if err != nil {
		return nil, e.failure("run a command in the container", err)
	}
	conn, err := openStream(ctx, func(ctx context.Context) (types.HijackedResponse, error) {
		return e.api.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{Tty: command.TTY})
	})
	if err != nil {
		return nil, e.failure("run a command in the container", err)
	}
	return &Process{engine: e, id: created.ID, tty: command.TTY, conn: conn}, nil
}

// Resize sets the size of the process's terminal.
func (p *Process) Resize(ctx context.Context, columns, rows int) error {
	err := p.engine.api.ContainerExecResize(ctx, p.id, container.ResizeOptions{Width: uint(columns), Height: uint(rows)})
	return p.engine.failure("resize the terminal", err)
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
			return found.ExitCode, p.engine.failure("get the command's exit code", err)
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
