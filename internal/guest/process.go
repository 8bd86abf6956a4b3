package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
)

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

// stayConnected sends the request, and carries the link over conn and whatever connections it takes after that.
func (p *Process) stayConnected(ctx context.Context, conn io.ReadWriteCloser, start execRequest) {
	defer close(p.disconnected)
	// A write that fails shows as a connection that broke.
	_ = writeMessage(conn, requestFrame, request[execRequest]{string(execCall), start})
	for {
		if _, err := p.link.carry(conn); err != nil || ctx.Err() != nil {
			return
		}
		var err error
		if conn, err = p.reconnect(ctx); err != nil {
			p.link.close(lost(err))
			return
		}
		_ = writeMessage(conn, requestFrame, request[processID]{string(resumeCall), p.id})
	}
}

func (p *Process) reconnect(ctx context.Context) (conn io.ReadWriteCloser, err error) {
	for began := time.Now(); ; time.Sleep(min(time.Since(began)/4, 2*time.Second)) {
		err = p.retryWhilePaused(ctx, func() (err error) {
			conn, err = p.client.open(ctx)
			return err
		})
		over := ctx.Err() != nil || time.Since(began) > p.cmd.ResumeWithin
		if err == nil || over || p.cmd.Reconnect == nil || !p.cmd.Reconnect(err) {
			return conn, err
		}
	}
}

// lost only quotes its cause, so that nobody takes the command for one that never started, and runs it again.
func lost(cause error) error { return fmt.Errorf("%w: %s", ErrLost, cause.Error()) }

// retryWhilePaused tries again for as long as the container is paused, as it is during a rewind.
func (p *Process) retryWhilePaused(ctx context.Context, try func() error) error {
	const longestPause = 10 * time.Minute
	for began, wasPaused := time.Now(), true; ; time.Sleep(pauseCheckDelay) {
		err := try()
		if err == nil || ctx.Err() != nil || time.Since(began) > longestPause {
			return err
		}
		// A pause may have ended just now.
		paused := p.client.paused(ctx)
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
	case <-time.After(pauseCheckDelay):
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
	if !p.cmd.SpareDaemons && !p.cmd.HangsUp {
		in.Mark = &p.mark
	}
	err := p.retryWhilePaused(ctx, func() error {
		ctx, cancel := withCallTimeout(ctx)
		defer cancel()
		return errorOf(killCall.do(ctx, p.client, in))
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
	err := p.retryWhilePaused(ctx, func() error {
		return errorOf(signalCall.do(ctx, p.client, signalRequest{p.id, unix.SignalName(signal)}))
	})
	if errors.Is(err, ErrUnreachable) {
		return lost(err)
	}
	return err
}

// Resize sets the size of the command's terminal, if that still exists.
func (p *Process) Resize(ctx context.Context, size Size) error {
	return errorOf(resizeCall.do(ctx, p.client, resizeRequest{p.id, size}))
}
