package sandbox

import (
	"context"
	"errors"
	"io"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/state"
)

// WhilePaused runs use while no program of the sandbox or of its services does.
// It holds the sandbox's lock, so no other command lets them go on meanwhile.
func WhilePaused(ctx context.Context, box *record.Sandbox, use func() error) error {
	return Locked(ctx, box, func() error {
		// It may be paused for an unfinished rewind, and must then stay so.
		if box.Damage != nil {
			return box.Damage
		}
		resume, err := pause(ctx, box)
		if err == nil {
			err = use()
		}
		return errors.Join(err, resume())
	})
}

// pauseTimeout bounds a pause or an unpause, which Ctrl-C doesn't end.
const pauseTimeout = 30 * time.Second

// pause stops the programs of the sandbox and of its services until resume. If it
// fails, resume undoes what it has done. The caller holds the sandbox's lock.
func pause(ctx context.Context, box *record.Sandbox) (resume func() error, err error) {
	var paused []backend.ID
	var pauser backend.Pauser
	engine, err := box.VerifiedEngine(ctx)
	if err == nil {
		pauser, err = backend.As[backend.Pauser](engine)
	}
	lasting := func(call func(context.Context, backend.ID) error, id backend.ID) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
		defer cancel()
		return call(ctx, id)
	}
	resume = func() (err error) {
		for _, id := range paused {
			err = errors.Join(err, lasting(pauser.Unpause, id))
		}
		return err
	}
	if err != nil {
		return resume, err
	}
	lock, err := state.Acquire(ctx, box.Host.Home.Lock(record.ExecLock, box.Name), nil)
	if err != nil {
		return resume, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	containers, err := engine.List(ctx, box.Owner(), backend.KindContainer)
	for _, container := range containers {
		if !container.Status.Running {
			continue
		}
		// One that is paused already was left so by a command that was killed, whose request may also be under way.
		if !container.Status.Paused {
			if err := lasting(pauser.Pause, container.ID); err != nil {
				now, unknown := engine.Inspect(ctx, container.ID)
				if unknown != nil || now.Running && !now.Paused {
					return resume, fault.New(fault.Failed, "%w", err).
						Hint("`foundry stop %s` first makes that needless", box.Name)
				} else if !now.Running {
					continue
				}
			}
		}
		paused = append(paused, container.ID)
	}
	return resume, err
}

func unpause(ctx context.Context, engine backend.Backend, id backend.ID) error {
	pauser, err := backend.As[backend.Pauser](engine)
	if err != nil {
		return err
	}
	return pauser.Unpause(ctx, id)
}

// Connect starts a program in the sandbox's container, or in a helper beside it, but not just as that is paused.
func Connect(ctx context.Context, box *record.Sandbox, to backend.Target) (io.ReadWriteCloser, error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	lock, err := state.AcquireShared(ctx, box.Host.Home.Lock(record.ExecLock, box.Name), nil)
	if err != nil {
		return nil, err
	}
	stream, err := engine.Connect(ctx, box.Container(), to)
	// The program has started, and its caller must get to end it.
	if stuck := lock.Unlock(); stuck != nil {
		box.Host.Report.Warn("%v", stuck)
	}
	return stream, err
}
