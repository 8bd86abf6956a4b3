package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// Restore brings back the newest destroyed sandbox with a name or an id, under
// newName if that is given, and starts it on the current engine.
func (m *Manager) Restore(ctx context.Context, nameOrID, newName string) (*Sandbox, error) {
	if newName != "" {
		if err := CheckName(newName); err != nil {
			return nil, err
		}
	}
	entry, err := m.findInTrash(nameOrID)
	if err != nil {
		return nil, err
	}
	engine, err := m.CurrentEngine(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return nil, err
	}
	box := &Sandbox{Record: entry.Sandbox, manager: m}
	box.Name, box.Docker = cmp.Or(newName, box.Name), EngineRef{engine.Endpoint, facts.ID}
	box.Stopped, box.Subnet = true, netip.Prefix{}
	err = m.withEntry(ctx, entry, func() error {
		if !exists(m.Home.Trash(entry.ID)) {
			return notInTrash(nameOrID)
		}
		// A destroy that was killed may have left the original half removed, with the refs that this needs.
		if _, err := m.Open(ctx, entry.Sandbox.Name); err != nil && !errors.Is(err, ErrNoSandbox) {
			return err
		}
		return box.claim(ctx, true, func() error { return box.revive(ctx, entry) })
	})
	return box, err
}

func notInTrash(nameOrID string) error {
	return fault.New(fault.NotFound, "the trash has no sandbox with the name or id %q", nameOrID).Hint("`foundry list --trash` shows what it has")
}

func (m *Manager) findInTrash(nameOrID string) (TrashEntry, error) {
	entries, err := m.Trash()
	if err != nil {
		return TrashEntry{}, err
	}
	at := slices.IndexFunc(entries, func(e TrashEntry) bool { return e.ID == nameOrID || e.Damage == nil && e.Sandbox.Name == nameOrID })
	if at < 0 {
		if _, err := m.read(nameOrID); validName(nameOrID) && err == nil {
			return TrashEntry{}, fault.New(fault.NotFound, "%q has not been destroyed", nameOrID).Hint("join it with `foundry attach %s`", nameOrID)
		}
		return TrashEntry{}, notInTrash(nameOrID)
	}
	entry := entries[at]
	if fault.CodeOf(entry.Damage) == state.CodeNewerFormat {
		return entry, entry.Damage
	}
	if entry.Damage != nil || entry.Sandbox.Base == "" {
		return entry, fault.New(state.CodeDamaged, "the settings of %s were lost, so it can't be made again", nameOrID).
			Hint("its files and git directory are in %s", filepath.Join(m.Home.Trash(entry.ID), archiveFile))
	}
	return entry, nil
}

// revive first makes a whole, stopped sandbox, so that the work is back even if it can't start.
func (b *Sandbox) revive(ctx context.Context, entry TrashEntry) error {
	m := b.manager
	m.Report.Step("Restoring %s", b.Name)
	fill := func() error { return b.takeFromTrash(ctx, entry) }
	if err := b.withCopyIntent(ctx, "restore", entry.ID, fill); err != nil {
		return err
	}
	err := b.start(ctx)
	if errors.Is(err, ErrDegraded) {
		m.Report.Warn("%v", err)
	} else if err != nil {
		return fmt.Errorf("%s is restored, but could not start: %w", b.Name, err)
	}
	return nil
}

func (b *Sandbox) takeFromTrash(ctx context.Context, entry TrashEntry) error {
	if err := errors.Join(b.unpack(ctx, entry), crashpoint.At("restore.files")); err != nil {
		return err
	}
	// The trash's copy is about to go, so this one must be on the disk.
	if err := state.SyncAll(b.Path()); err != nil {
		return err
	}
	if err := errors.Join(b.touch(), context.Cause(ctx)); err != nil {
		return err
	}
	if err := errors.Join(b.commit(), crashpoint.At("restore.recorded")); err != nil {
		return err
	}
	// The sandbox is whole, so Ctrl-C is too late to leave it in the trash.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	return errors.Join(b.manager.forgetEntry(ctx, entry, b.Name), crashpoint.At("restore.emptied"))
}

// refit fetches the source again if the mirror was deleted, before or after the destroy.
func (b *Sandbox) refit(ctx context.Context, snapshot worktree.Snapshot) (worktree.Snapshot, error) {
	mirror := b.Checkout().Mirror
	if whole, err := mirror.Has(ctx, snapshot.HostCommit()); whole || err != nil {
		return snapshot, err
	}
	cfg, err := b.manager.UserConfig()
	if err != nil {
		return snapshot, err
	}
	return mirror.Refit(ctx, snapshot, b.Base, b.manager.Transfer(cfg))
}

func (b *Sandbox) unpack(ctx context.Context, entry TrashEntry) (err error) {
	checkout, archive := b.Checkout(), filepath.Join(b.manager.Home.Trash(entry.ID), archiveFile)
	if entry.Snapshot, err = b.refit(ctx, entry.Snapshot); err != nil {
		return fault.New(fault.Git, "the mirror that %s needs is gone, and can't be fetched again: %w", b.Name, err).
			Hint("try again once %s can be read; the sandbox's changed files and git directory are in %s", b.Source.Location, archive)
	}
	if err := checkout.Add(ctx, entry.Snapshot.HostCommit(), b.manager.Report); err != nil {
		return err
	}
	var unpacker safefs.Unpacker
	defer func() { err = errors.Join(err, unpacker.Close()) }()
	for section, dir := range map[string]string{sectionHome: b.HomeDir(), sectionRecords: b.Path()} {
		if _, err := unpacker.Section(section, dir); err != nil {
			return err
		}
	}
	if err := checkout.Restore(ctx, &unpacker, archive, entry.Snapshot); err != nil {
		return err
	}
	if err := errors.Join(checkout.MendPrivate(ctx, b.Branch), checkout.Seal()); err != nil {
		return err
	}
	return checkout.AdoptRefs(ctx, entry.ID)
}
