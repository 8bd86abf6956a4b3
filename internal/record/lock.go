package record

import (
	"context"
	"errors"

	"foundry/state"
)

// Locks are taken in this order: a trash entry's, a sandbox's name (Host.WithLock), and then these.
const (
	CheckpointLock = "checkpoint"
	InspectLock    = "look" // held while foundry's own commands read the files
	SyncLock       = "sync"
	// ExecLock is shared while a program is being started in a container, and exclusive while one is being paused.
	ExecLock = "exec"
)

// LockPath is the lock on a name, and on all that is labelled with it.
func (host *Host) LockPath(name string) string { return host.Home.Lock("sandbox", name) }

// WithLock runs use under the name's lock, and says so if it has to wait for that.
func (host *Host) WithLock(ctx context.Context, name string, use func() error) error {
	waiting := host.Report.Waiting("another foundry that is working on " + name)
	return state.WithLock(ctx, host.LockPath(name), waiting, use)
}

// TryLock runs use under the name's lock, unless another command holds that.
func (host *Host) TryLock(name string, use func() error) (free bool, err error) {
	lock, free, err := state.TryAcquire(host.LockPath(name))
	if !free {
		return false, err
	}
	return true, errors.Join(use(), lock.Unlock())
}

// WithLock runs use under one of the sandbox's own locks, such as SyncLock.
func (box *Sandbox) WithLock(ctx context.Context, kind string, use func() error) error {
	return state.WithLock(ctx, box.Host.Home.Lock(kind, box.Name), nil, use)
}
