package record

import (
	"context"
	"errors"

	"foundry/state"
)

// ExecLock is shared while an exec is asked for, and exclusive while containers are being paused.
const ExecLock = "exec"

// LockPath is the lock on a name, and on all that is labelled with it.
func (host *Host) LockPath(name string) string { return host.Home.Lock("sandbox", name) }

// TryLock runs use under the name's lock, unless another command holds that.
func (host *Host) TryLock(name string, use func() error) (free bool, err error) {
	lock, free, err := state.TryAcquire(host.LockPath(name))
	if !free {
		return false, err
	}
	return true, errors.Join(use(), lock.Unlock())
}

func (host *Host) WithLock(ctx context.Context, name string, use func() error) error {
	lock, err := state.Acquire(ctx, host.LockPath(name), host.Report.Waiting("another foundry that is working on "+name))
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// WithLock runs use under one of the sandbox's lesser locks.
func (box *Sandbox) WithLock(ctx context.Context, kind string, use func() error) error {
	lock, err := state.Acquire(ctx, box.Host.Home.Lock(kind, box.Name), nil)
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// The lesser locks, in the order in which they are taken.
const (
	CheckpointLock = "checkpoint"
	InspectLock    = "look" // held while foundry's own scripts look at the files
	SyncLock       = "sync"
)
