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
		return withPause(ctx, box, use)
	})
}

// withPause is WhilePaused for a caller that holds the sandbox's lock.
func withPause(ctx context.Context, box *record.Sandbox, use func() error) error {
	resume, err := pause(ctx, box)
	if err == nil {
		err = use()
	}
	return errors.Join(err, resume())
}

// pauseTimeout bounds a pause or an unpause, which Ctrl-C doesn't end.
const pauseTimeout = 30 * time.Second

// pause freezes the programs of the sandbox and of its services until resume. If it
// fails, resume undoes what it has done. The caller holds the sandbox's lock.
func pause(ctx context.Context, box *record.Sandbox) (resume func() error, err error) {
	engine, err := box.VerifiedEngine(ctx)
	var paused []backend.ID
	resume = func() (err error) {
		for _, id := range paused {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
			err = errors.Join(err, unpause(ctx, engine, id))
			cancel()
		}
		return err
	}
	if err != nil {
		return resume, err
	}
	return resume, box.WithLock(ctx, record.ExecLock, func() error {
		containers, err := engine.List(ctx, box.Owner(), backend.KindContainer)
		for _, container := range containers {
			if frozen, err := pauseContainer(ctx, engine, container); err != nil {
				return fault.New(fault.Failed, "%w", err).Hint("`foundry stop %s` first makes that needless", box.Name)
			} else if frozen {
				paused = append(paused, container.ID)
			}
		}
		return err
	})
}

// pauseContainer reports whether the container is paused now. One that doesn't run needn't be.
func pauseContainer(ctx context.Context, engine backend.Backend, container backend.Resource) (bool, error) {
	if container.Status.Lost != "" {
		return false, engine.Stop(ctx, container.ID, 0)
	}
	// One that is paused already was left so by a command that was killed.
	if !container.Status.Running || container.Status.Paused {
		return container.Status.Paused, nil
	}
	pauser, err := backend.As[backend.Pauser](engine)
	if err != nil {
		return false, err
	}
	uninterrupted, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
	defer cancel()
	if err = pauser.Pause(uninterrupted, container.ID); err == nil {
		return true, nil
	}
	// It may have ended meanwhile, or a killed command's request may have paused it.
	now, unknown := engine.Inspect(ctx, container.ID)
	return now.Paused, fault.OnlyIf(unknown != nil || now.Running && !now.Paused, err)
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
