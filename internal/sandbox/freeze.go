package sandbox

import (
	"context"
	"errors"
	"time"

	"foundry/internal/fault"
)

// pauseTimeout bounds a pause or an unpause, which Ctrl-C doesn't end.
const pauseTimeout = 30 * time.Second

// pause stops the programs of the sandbox and of its services until resume. If it
// fails, resume undoes what it has done. The caller holds the sandbox's lock.
func (b *Sandbox) pause(ctx context.Context) (resume func() error, err error) {
	var paused []string
	engine, err := b.verifiedEngine(ctx)
	lasting := func(call func(context.Context, string) error, id string) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
		defer cancel()
		return call(ctx, id)
	}
	resume = func() (err error) {
		for _, id := range paused {
			err = errors.Join(err, lasting(engine.Unpause, id))
		}
		return err
	}
	if err != nil {
		return resume, err
	}
	containers, err := engine.Containers(ctx, b.Owner())
	for _, container := range containers {
		if !container.Condition.Running {
			continue
		}
		// One that is paused already was left so by a command that was killed, whose request may also be under way.
		if !container.Condition.Paused {
			if err := lasting(engine.Pause, container.ID); err != nil {
				now, unknown := engine.Inspect(ctx, container.ID)
				if unknown != nil || now.Running && !now.Paused {
					return resume, fault.New(fault.Failed, "%w", err).
						Hint("`foundry stop %s` first makes that needless", b.Name)
				} else if !now.Running {
					continue
				}
			}
		}
		paused = append(paused, container.ID)
	}
	return resume, err
}
