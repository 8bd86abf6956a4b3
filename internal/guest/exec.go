package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
)

// ErrStillRunning is in the error of a command that had to end, and that the guest didn't confirm to have ended.
var ErrStillRunning = errors.New("the command may still be running")

// Command is a program to run, with the container's environment and user.
type Command struct {
	Args, Env []string
	// Dir is where it runs. If Within is set, Dir must lead to that folder or below it.
	Dir, Within string
	Options
	// Any of these may be nil. Stdin is not read until the command has started.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Options are the ways in which a command can differ from a plain one.
type Options struct {
	// SearchFirst are folders to put in front of the PATH.
	SearchFirst string `json:"search_first,omitempty"`
	// Unset are variables to take out of the environment.
	Unset []string `json:"unset,omitempty"`
	// Terminal, if set, gives it a terminal of that size. All output then goes to Stdout.
	Terminal *Size `json:"terminal,omitempty"`
	// MaxFileSize, if set, bounds each file that it writes.
	MaxFileSize uint64 `json:"max_file_size,omitempty"`
	// Detached leaves it running with no input or output. Its exit code is then zero, at once.
	Detached bool `json:"detached,omitempty"`
	// SpareDaemons makes the end of the context kill its process group alone, and not all that it started.
	SpareDaemons bool `json:"spare_daemons,omitempty"`
	// TermFirst gives it a moment after SIGTERM before it is killed, in which git removes its lock files.
	TermFirst bool `json:"term_first,omitempty"`
}

// Size is a terminal's size in characters.
type Size struct {
	Columns int `json:"columns"`
	Rows    int `json:"rows"`
}

// ExitStatus is how a command ended.
type ExitStatus struct {
	// Code is the command's own, or 128 plus the number of the signal that ended it.
	Code int `json:"code"`
	// OutOfMemory says that it failed, and that the kernel killed a process for memory meanwhile.
	OutOfMemory bool `json:"out_of_memory,omitempty"`
}

// After these two calls the stream carries a link. The guest sends a reply with the command's mark, its output, and a
// reply with its exit status.
const (
	execCall   call[execRequest, proctree.Mark] = "exec"
	resumeCall call[processID, none]            = "resume"
)

const (
	signalCall call[signalRequest, none] = "signal"
	resizeCall call[resizeRequest, none] = "resize"
	killCall   call[killRequest, none]   = "kill"
)

type processID uint64

type execRequest struct {
	ID      processID `json:"id"`
	Args    [][]byte  `json:"args"`
	Env     [][]byte  `json:"env"`
	Dir     []byte    `json:"dir"`
	Within  string    `json:"within"`
	Stdin   bool      `json:"stdin"`
	Options Options   `json:"options"`
}

type signalRequest struct {
	ID processID `json:"id"`
	// Name is sent, as the numbers differ between macOS and Linux.
	Name string `json:"name"`
}

type resizeRequest struct {
	ID   processID `json:"id"`
	Size Size      `json:"size"`
}

type killRequest struct {
	ID processID `json:"id"`
	// Mark is nil to spare daemons. With it, any guest in the container can end the command.
	Mark *proctree.Mark `json:"mark"`
}

// Process is a command that has started. Wait must follow.
type Process struct {
	client *Client
	ctx    context.Context
	cmd    Command
	id     processID
	mark   proctree.Mark
	link   *link
	// disconnect stops the link's connections, and disconnected is closed once the last has ended.
	disconnect   context.CancelFunc
	disconnected chan struct{}
	unreadable   atomic.Pointer[error]
}

// Exec starts a command, which ends with ctx. It has not run if the error is ErrUnreachable, ErrNoProgram, or for its
// folder ErrNotFound or ErrOutside.
func (c *Client) Exec(ctx context.Context, cmd Command) (*Process, error) {
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	p := &Process{client: c, ctx: ctx, cmd: cmd, id: processID(rand.Uint64()), link: newLink()}
	lasting, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	p.disconnect, p.disconnected = disconnect, make(chan struct{})
	go p.stayConnected(lasting, conn, execRequest{
		ID: p.id, Args: convert[[]byte](cmd.Args), Env: convert[[]byte](cmd.Env), Dir: []byte(cmd.Dir),
		Within: cmd.Within, Stdin: cmd.Stdin != nil, Options: cmd.Options,
	})
	// Hanging up before the guest has answered would leave a command that nobody knows to end.
	overdue := context.AfterFunc(ctx, func() {
		time.AfterFunc(callTimeout, func() { p.link.close(errors.Join(context.Cause(ctx), ErrStillRunning)) })
	})
	f, err := p.link.next()
	if overdue(); err == nil {
		p.mark, err = readReply[proctree.Mark](f)
	}
	if err != nil {
		p.hangUp()
		return nil, err
	}
	if cmd.Stdin != nil {
		go p.sendInput()
	}
	return p, nil
}

// Run runs a command to its end.
func (c *Client) Run(ctx context.Context, cmd Command) (ExitStatus, error) {
	process, err := c.Exec(ctx, cmd)
	if err != nil {
		return ExitStatus{}, err
	}
	return process.Wait()
}

// ExitError is a command that ran and failed. Its text is the sandbox's.
type ExitError struct {
	Code   int
	Stderr string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("exit code %d in the sandbox: %s", e.Code, e.Stderr)
}

// Succeed is Run for a command that should succeed. If it doesn't, the error is an ExitError with the start of stderr.
func (c *Client) Succeed(ctx context.Context, cmd Command) error {
	stderr := &stderrStart{}
	cmd.Stderr = stderr
	status, err := c.Run(ctx, cmd)
	if err == nil && status.Code != 0 {
		return &ExitError{status.Code, strings.TrimSpace(string(*stderr))}
	}
	return err
}

type stderrStart []byte

func (s *stderrStart) Write(data []byte) (int, error) {
	*s = append(*s, data[:min(len(data), 4<<10-len(*s))]...)
	return len(data), nil
}

// stayConnected sends the request, and carries the link over conn and whatever connections it takes after that.
func (p *Process) stayConnected(ctx context.Context, conn io.ReadWriteCloser, start execRequest) {
	defer close(p.disconnected)
	// A write that fails shows as a connection that broke.
	_ = writeMessage(conn, requestFrame, request[execRequest]{string(execCall), start})
	for {
		if _, err := p.link.carry(conn); err != nil || ctx.Err() != nil {
			return
		}
		err := p.client.despitePause(ctx, func() (err error) {
			conn, err = p.client.open(ctx)
			return err
		})
		if err != nil {
			// The cause is only quoted, so that nobody takes this for a command that never started.
			p.link.close(fmt.Errorf("%w: %s", ErrLost, err.Error()))
			return
		}
		_ = writeMessage(conn, requestFrame, request[processID]{string(resumeCall), p.id})
	}
}

// despitePause tries again for as long as the container is paused, as it is during a rewind.
func (c *Client) despitePause(ctx context.Context, try func() error) error {
	const longestPause = 10 * time.Minute
	for began, wasPaused := time.Now(), true; ; time.Sleep(pauseSuspicion) {
		err := try()
		if err == nil || ctx.Err() != nil || time.Since(began) > longestPause {
			return err
		}
		// A pause may have ended just now.
		paused := c.paused(ctx)
		if !paused && (!wasPaused || errors.Is(err, ErrNoAnswer)) {
			return err
		}
		wasPaused = paused
	}
}

func (p *Process) hangUp() {
	p.disconnect()
	p.link.close(io.ErrClosedPipe)
}

func (p *Process) sendInput() {
	buffer := make([]byte, maxData)
	for {
		n, err := p.cmd.Stdin.Read(buffer)
		if n > 0 && p.link.send(stdinFrame, buffer[:n]) != nil {
			return
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				p.unreadable.Store(new(fmt.Errorf("read the command's input: %w", err)))
			}
			_ = p.link.send(stdinFrame, nil) // the command may be over
			return
		}
	}
}

// Wait carries the output until the command ends. If its context ends first, or its output can't be passed on, the
// command is killed. Only an output that is closed is no error: the command then gets SIGPIPE, as it would in a shell.
func (p *Process) Wait() (ExitStatus, error) {
	defer p.hangUp()
	lasting := context.WithoutCancel(p.ctx)
	// The kill mustn't wait for a write to Stdout, which may be stuck.
	killed := make(chan error, 1)
	spare := context.AfterFunc(p.ctx, func() {
		err := p.kill(lasting)
		// What it printed before is on its way, unless the guest is.
		time.AfterFunc(time.Second, p.hangUp)
		killed <- err
	})
	status, err := p.receiveOutput()
	switch {
	case !spare():
		return ExitStatus{}, errors.Join(context.Cause(p.ctx), <-killed)
	case errors.Is(err, syscall.EPIPE):
		// Python and Node ignore SIGPIPE, and as the guest goes on reading, no write of theirs would ever fail.
		err := errors.Join(p.Signal(lasting, syscall.SIGPIPE), p.Signal(lasting, syscall.SIGTERM))
		return ExitStatus{Code: 128 + int(syscall.SIGPIPE)}, err
	case err != nil:
		return ExitStatus{}, errors.Join(err, p.kill(lasting))
	}
	// The guest hangs up once it knows that the status has come. Otherwise it would keep that for a while.
	p.disconnect()
	select {
	case <-p.disconnected:
	case <-time.After(pauseSuspicion):
	}
	if err := p.unreadable.Load(); err != nil {
		return status, *err
	}
	return status, nil
}

func (p *Process) receiveOutput() (ExitStatus, error) {
	for {
		f, err := p.link.next()
		switch {
		case err != nil:
		case f.kind() == stdoutFrame:
			_, err = cmp.Or(p.cmd.Stdout, io.Discard).Write(f.data())
		case f.kind() == stderrFrame:
			_, err = cmp.Or(p.cmd.Stderr, io.Discard).Write(f.data())
		default:
			return readReply[ExitStatus](f)
		}
		if err != nil {
			return ExitStatus{}, err
		}
	}
}

func (p *Process) kill(ctx context.Context) error {
	in := killRequest{ID: p.id}
	if !p.cmd.SpareDaemons {
		in.Mark = &p.mark
	}
	err := p.client.despitePause(ctx, func() error {
		ctx, cancel := withCallTimeout(ctx)
		defer cancel()
		_, err := killCall.do(ctx, p.client, in)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: %s", ErrStillRunning, err.Error())
	}
	return nil
}

// Signal sends a signal to the command's process group, if that still exists.
func (p *Process) Signal(ctx context.Context, signal syscall.Signal) error {
	ctx, cancel := withCallTimeout(ctx)
	defer cancel()
	return p.client.despitePause(ctx, func() error {
		_, err := signalCall.do(ctx, p.client, signalRequest{p.id, unix.SignalName(signal)})
		return err
	})
}

// Resize sets the size of the command's terminal, if that still exists.
func (p *Process) Resize(ctx context.Context, size Size) error {
	_, err := resizeCall.do(ctx, p.client, resizeRequest{p.id, size})
	return err
}
