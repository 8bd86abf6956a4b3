package record

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
)

// SendLock is held by a follow-up while it waits for its turn, and so comes before all other locks.
const SendLock = "send"

// Locks are taken in this order: a trash entry's, a sandbox's name (Host.WithLock), and then these.
const (
	CheckpointLock = "checkpoint"
	InspectLock    = "look" // held while foundry's own commands read the files
	SyncLock       = "sync"
	PositionLock   = "position"
	// ExecLock is shared while a program is being started in a container, and exclusive while one is being paused.
	ExecLock = "exec"
	// JobsLock is held while a job is added or looked at.
	JobsLock = "jobs"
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

// Touch records that the user has used the sandbox just now.
func (box *Sandbox) Touch() error {
	err := safefs.In(box.Path(), func(root *safefs.Root) error {
		err := root.SetModTime(ActivityFile, time.Now())
		if errors.Is(err, fs.ErrNotExist) {
			err = root.WriteFile(ActivityFile, nil, 0o600)
		}
		return fault.OnlyIf(!errors.Is(err, fs.ErrExist), err) // another command has just made it
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // destroyed meanwhile
	}
	return err
}

// MarkInUse marks the sandbox as attached or running a command, until release.
func (box *Sandbox) MarkInUse(ctx context.Context) (release func() error, err error) {
	lock, err := state.AcquireShared(ctx, box.Host.Home.Lock("use", box.Name), nil)
	if err != nil {
		return nil, err
	}
	if err := box.Touch(); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return func() error { return errors.Join(box.Touch(), lock.Unlock()) }, nil
}

// LastUsed is when the user last made, started, attached to or ran a command in the sandbox.
func (box *Sandbox) LastUsed() time.Time { return ModifiedAfter(box.CreatedAt, box.Path(ActivityFile)) }

// ModifiedAfter returns a file's time of change if that is after moment, and otherwise moment.
func ModifiedAfter(moment time.Time, path string) time.Time {
	info, err := safefs.Dir(filepath.Dir(path)).Lstat(filepath.Base(path))
	if err == nil && info.ModTime().After(moment) {
		return info.ModTime().UTC()
	}
	return moment
}
