package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// ErrNoSandbox is in the error for a name that no sandbox has.
var ErrNoSandbox = errors.New("there is no sandbox")

func notFound(name string) error {
	return fault.New(fault.NotFound, "%w named %q", ErrNoSandbox, name).Hint("`foundry list` shows the sandboxes, and `foundry list --trash` the destroyed ones")
}

// Open returns the named sandbox, which may be damaged. It waits for one that
// is being made or rewound, and sees to what a killed command has left of it.
func (m *Manager) Open(ctx context.Context, name string) (*Sandbox, error) {
	if !validName(name) {
		return nil, notFound(name)
	}
	box, err := m.read(name)
	if err != nil || box.Phase == Ready && box.Damage == nil && !m.isRewinding(name) {
		return box, err
	}
	err = m.withLock(ctx, name, func() (err error) {
		box, err = m.settle(ctx, name)
		return err
	})
	return box, err
}

// All returns the sandboxes by name, less those being made or removed right now.
func (m *Manager) All(ctx context.Context) ([]*Sandbox, error) {
	names, err := m.names()
	if err != nil {
		return nil, err
	}
	read, failures := make([]*Sandbox, len(names)), make([]error, len(names))
	InParallel(len(names), func(i int) { read[i], failures[i] = m.read(names[i]) })
	var boxes []*Sandbox
	for i, name := range names {
		box, err := read[i], failures[i]
		if err == nil && (box.Phase != Ready || box.Damage != nil) {
			box, err = m.settleIfFree(ctx, name)
		}
		if err != nil && !errors.Is(err, ErrNoSandbox) {
			return nil, err
		}
		if err == nil {
			boxes = append(boxes, box)
		}
	}
	return boxes, nil
}

// names lists every name that has a folder, whatever is in it.
func (m *Manager) names() ([]string, error) {
	sandboxes, err := m.Home.Names("sandboxes")
	if err != nil {
		return nil, err
	}
	worktrees, err := m.Home.Names("worktrees")
	names := slices.DeleteFunc(slices.Concat(sandboxes, worktrees), func(name string) bool { return !validName(name) })
	slices.Sort(names)
	return slices.Compact(names), err
}

// ownerLock is the lock on a name, and on all that is labelled with it.
func (m *Manager) ownerLock(name string) string { return m.Home.Lock("sandbox", name) }

// ifFree runs use under the name's lock, unless another command holds that.
func (m *Manager) ifFree(name string, use func() error) (free bool, err error) {
	lock, free, err := state.TryAcquire(m.ownerLock(name))
	if !free {
		return false, err
	}
	return true, errors.Join(use(), lock.Unlock())
}

func (m *Manager) withLock(ctx context.Context, name string, use func() error) error {
	lock, err := state.Acquire(ctx, m.ownerLock(name), m.Report.Waiting("another foundry that is working on "+name))
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// Locked runs change with the sandbox read afresh, while nothing else changes it.
func (b *Sandbox) Locked(ctx context.Context, change func() error) error {
	return b.manager.withLock(ctx, b.Name, func() error {
		now, err := b.manager.settle(ctx, b.Name)
		if err != nil {
			return err
		}
		if now.ID != b.ID {
			return notFound(b.Name) // destroyed, and the name used again
		}
		*b = *now
		return change()
	})
}

// settle reads a sandbox whose lock the caller holds. One that is left half rewound counts as damaged.
func (m *Manager) settle(ctx context.Context, name string) (*Sandbox, error) {
	box, err := m.read(name)
	if err != nil {
		return nil, err
	}
	if box.Phase == Ready {
		if box.Damage == nil {
			box.Damage = box.finishRewind(ctx)
		}
		return box, nil
	}
	m.Report.Step("Clearing away what an interrupted command left of %s", name)
	if err := box.teardown(ctx); err != nil {
		return nil, fmt.Errorf("clear away what is left of %s: %w", name, err)
	}
	return nil, notFound(name)
}

func (m *Manager) settleIfFree(ctx context.Context, name string) (box *Sandbox, err error) {
	free, err := m.ifFree(name, func() error {
		if box, err = m.settle(ctx, name); err == nil || errors.Is(err, ErrNoSandbox) {
			return err
		}
		// One that can't be cleared yet must not hide all the others.
		uncleared := err
		if box, err = m.read(name); err == nil {
			box.Damage = uncleared
		}
		return err
	})
	if err == nil && !free {
		return nil, notFound(name)
	}
	return box, err
}

// read loads a record, and takes no lock.
func (m *Manager) read(name string) (*Sandbox, error) {
	box := &Sandbox{Record: Record{Name: name}, manager: m}
	record, err := readRecord(box.Path(stateFile), name)
	if err == nil {
		box.Record = record
		return box, nil
	}
	box.Phase = Ready
	if fault.CodeOf(err) == state.CodeNewerFormat {
		box.Damage = err
		return box, nil
	}
	return box.salvage(err)
}

func readRecord(path, name string) (Record, error) {
	record, err := state.ReadJSON[Record](path, recordVersion)
	if err != nil {
		return Record{}, err
	}
	// A sandbox with no record at all is removed under one that has no id.
	described := validName(record.ID) && validName(record.Source.Key) && record.Base != ""
	sound := record.Phase == Removing || described && (record.Phase == Creating || record.Phase == Ready)
	if record.Name != name || !sound {
		return Record{}, fault.New(state.CodeDamaged, "%s is damaged: it doesn't describe %s", path, name)
	}
	return record, nil
}

// salvage makes what it can of a name with no usable state.json.
func (b *Sandbox) salvage(cause error) (*Sandbox, error) {
	home := b.manager.Home
	checkout, linked, err := worktree.FindCheckout(home, b.Name)
	if err != nil {
		return nil, err
	}
	hasFiles := exists(b.Path("guest")) || exists(home.Worktree(b.Name)) && (!linked || !checkout.Kept())
	if !hasFiles {
		if !exists(b.Path()) {
			return nil, notFound(b.Name)
		}
		// The folder is made before the record, and removed after it.
		b.Phase, b.Removal = Removing, Removal{KeepWorktree: true, WithoutEngine: errors.Is(cause, fs.ErrNotExist)}
		return b, nil
	}
	if errors.Is(cause, fs.ErrNotExist) {
		cause = fmt.Errorf("%s is missing", b.Path(stateFile))
	}
	b.Damage = fault.New(state.CodeDamaged, "%w", cause).
		Hint("`foundry doctor --fix %[1]s` mends it if it can; `foundry destroy %[1]s` saves its work and removes it", b.Name)
	if linked {
		b.Source = checkout.Mirror.Source
		if backup, err := readRecord(filepath.Join(checkout.AdminDir(), backupFile), b.Name); err == nil {
			b.Record = backup
		}
	}
	return b, nil
}

// Mend writes state.json again from its copy.
func (b *Sandbox) Mend(ctx context.Context) error {
	return b.Locked(ctx, func() error {
		halfRewound := b.manager.isRewinding(b.Name) && fault.CodeOf(b.Damage) != state.CodeDamaged
		if b.Damage == nil || b.ID == "" || halfRewound {
			return b.Damage
		}
		if !exists(b.Checkout().PrivateDir()) {
			return fault.New(state.CodeDamaged, "the git directory of %s is gone", b.Name).Hint("`foundry destroy %s` saves what is left", b.Name)
		}
		b.Damage = nil
		return b.save()
	})
}

func exists(path string) bool { return safefs.Dir(filepath.Dir(path)).Exists(filepath.Base(path)) }
