package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/guest"
	"foundry/internal/record"
)

// forwardSignals passes on signals and sizes until stop. If a signal that asks for the end can't be passed on, it
// calls giveUp, or nothing could end foundry.
func forwardSignals(
	ctx context.Context, box *record.Sandbox, process *guest.Process, cmd Command, giveUp func(error),
) (stop func()) {
	var resizes <-chan Size
	if cmd.Terminal != nil {
		resizes = cmd.Terminal.Resizes
	}
	ctx, cancel := context.WithCancel(ctx)
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case size := <-resizes:
				// A size that is lost does no harm, and a warning would garble the screen.
				_ = process.Resize(ctx, size)
			case received := <-cmd.Signals:
				number, _ := received.(syscall.Signal)
				err := process.Signal(ctx, number)
				switch {
				case err == nil, ctx.Err() != nil:
				case number == syscall.SIGINT, number == syscall.SIGTERM, number == syscall.SIGHUP:
					giveUp(fmt.Errorf("pass on %s: %w", unix.SignalName(number), err))
				default:
					box.Host.Report.Warn("pass on %s: %v", unix.SignalName(number), err)
				}
			}
		}
	})
	return func() {
		cancel()
		forwarding.Wait()
	}
}

// endWithContainer deals with a command that the guest hasn't confirmed to have ended. Either the container has ended
// under it, or the container has to go, so that no command outlives its time-out.
func endWithContainer(ctx context.Context, box *record.Sandbox, cmd Command, unconfirmed error) (ExitStatus, error) {
	cause, lasting := context.Cause(ctx), context.WithoutCancel(ctx)
	engine, err := box.Engine(lasting)
	if err != nil {
		return ExitStatus{}, errors.Join(cause, fmt.Errorf("%w: %w", guest.ErrStillRunning, err))
	}
	// A container that is ending is out of reach a moment before the engine says so.
	const moment, interval = 3 * time.Second, 50 * time.Millisecond
	container, err := engine.Inspect(lasting, box.Container())
	for began := time.Now(); cause == nil && err == nil && container.Running && time.Since(began) < moment; {
		time.Sleep(interval)
		container, err = engine.Inspect(lasting, box.Container())
	}
	// A lost connection alone is no reason to end the sandbox's other programs.
	_, hasTimeout := ctx.Deadline()
	switch {
	case err == nil && !container.Running:
		return ExitStatus{Code: codeKilled, OutOfMemory: container.OutOfMemory, Stopped: true}, cause
	case err != nil:
		return ExitStatus{}, errors.Join(cause, fmt.Errorf("%w: %w", guest.ErrStillRunning, err))
	case !cmd.WholeTree || cause == nil && !hasTimeout:
		return ExitStatus{}, unconfirmed
	}
	if err := engine.Stop(lasting, box.Container(), 0); err != nil {
		return ExitStatus{}, errors.Join(unconfirmed, err)
	}
	box.Host.Report.Warn("all programs in %s were ended, since the command alone could not be", box.Name)
	return ExitStatus{Code: codeKilled}, cause
}
