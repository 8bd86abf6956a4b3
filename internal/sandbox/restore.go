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
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/internal/snapshot"
	"foundry/state"
)

// Restore brings back the newest destroyed sandbox with a name or an id, under
// newName if that is given, and starts it on the current engine.
func Restore(ctx context.Context, host *record.Host, nameOrID, newName string) (*record.Sandbox, error) {
	if newName != "" {
		if err := record.CheckName(newName); err != nil {
			return nil, err
		}
	}
	entry, err := findInTrash(host, nameOrID)
	if err != nil {
		return nil, err
	}
	engine, err := host.CurrentEngine(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return nil, err
	}
	box := &record.Sandbox{Record: entry.Sandbox, Host: host}
	box.Name, box.Docker = cmp.Or(newName, box.Name), record.EngineRef{Endpoint: facts.Endpoint, ID: facts.ID}
	box.Stopped, box.Subnet = true, netip.Prefix{}
	err = saved.WithEntry(ctx, host, entry, func() error {
		if !safefs.Exists(host.Home.Trash(entry.ID)) {
			return notInTrash(nameOrID)
		}
		// A destroy that was killed may have left the original half removed, with the refs that this needs.
		if _, err := Open(ctx, host, entry.Sandbox.Name); err != nil && !errors.Is(err, record.ErrNoSandbox) {
			return err
		}
		return reserveName(ctx, box, true, func() error { return revive(ctx, box, entry) })
	})
	return box, err
}

func notInTrash(nameOrID string) error {
	return fault.New(fault.NotFound, "the trash has no sandbox with the name or id %q", nameOrID).Hint("`foundry list --trash` shows what it has")
}

func findInTrash(host *record.Host, nameOrID string) (saved.TrashEntry, error) {
	entries, err := saved.Trash(host)
	if err != nil {
		return saved.TrashEntry{}, err
	}
	at := slices.IndexFunc(entries, func(e saved.TrashEntry) bool {
		return e.ID == nameOrID || e.Damage == nil && e.Sandbox.Name == nameOrID
	})
	if at < 0 {
		if _, err := host.Read(nameOrID); record.ValidName(nameOrID) && err == nil {
			return saved.TrashEntry{}, fault.New(fault.NotFound, "%q has not been destroyed", nameOrID).Hint("join it with `foundry attach %s`", nameOrID)
		}
		return saved.TrashEntry{}, notInTrash(nameOrID)
	}
	entry := entries[at]
	if fault.CodeOf(entry.Damage) == state.CodeNewerFormat {
		return entry, entry.Damage
	}
	if entry.Damage != nil || entry.Sandbox.Base == "" {
		return entry, fault.New(state.CodeDamaged, "the settings of %s were lost, so it can't be made again", nameOrID).
			Hint("its files and git directory are in %s", filepath.Join(host.Home.Trash(entry.ID), saved.ArchiveFile))
	}
	return entry, nil
}

// revive first makes a whole, stopped sandbox, so that the work is back even if it can't start.
func revive(ctx context.Context, box *record.Sandbox, entry saved.TrashEntry) error {
	host := box.Host
	host.Report.Step("Restoring %s", box.Name)
	fill := func() error { return takeFromTrash(ctx, box, entry) }
	if err := withCopyIntent(ctx, box, "restore", entry.ID, fill); err != nil {
		return err
	}
	err := StartLocked(ctx, box)
	if errors.Is(err, ErrDegraded) {
		host.Report.Warn("%v", err)
	} else if err != nil {
		return fmt.Errorf("%s is restored, but could not start: %w", box.Name, err)
	}
	return nil
}

func takeFromTrash(ctx context.Context, box *record.Sandbox, entry saved.TrashEntry) error {
	if err := errors.Join(unpack(ctx, box, entry), crashpoint.At("restore.files")); err != nil {
		return err
	}
	// The trash's copy is about to go, so this one must be on the disk.
	if err := state.SyncAll(box.Path()); err != nil {
		return err
	}
	if err := errors.Join(box.Touch(), context.Cause(ctx)); err != nil {
		return err
	}
	if err := errors.Join(box.SaveReady(), crashpoint.At("restore.recorded")); err != nil {
		return err
	}
	// The sandbox is whole, so Ctrl-C is too late to leave it in the trash.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	return errors.Join(saved.ForgetEntry(ctx, box.Host, entry, box.Name), crashpoint.At("restore.emptied"))
}

// refit fetches the source again if the mirror was deleted, before or after the destroy.
func refit(ctx context.Context, box *record.Sandbox, snapshot snapshot.Manifest) (snapshot.Manifest, error) {
	mirror := box.Checkout().Mirror
	if whole, err := mirror.Has(ctx, snapshot.HostCommit()); whole || err != nil {
		return snapshot, err
	}
	cfg, err := box.Host.UserConfig()
	if err != nil {
		return snapshot, err
	}
	return files.Refetch(ctx, mirror, snapshot, box.Base, box.Host.Transfer(cfg))
}

func unpack(ctx context.Context, box *record.Sandbox, entry saved.TrashEntry) (err error) {
	checkout, archive := box.Checkout(), filepath.Join(box.Host.Home.Trash(entry.ID), saved.ArchiveFile)
	if entry.Snapshot, err = refit(ctx, box, entry.Snapshot); err != nil {
		return fault.New(fault.Git, "the mirror that %s needs is gone, and can't be fetched again: %w", box.Name, err).
			Hint("try again once %s can be read; the sandbox's changed files and git directory are in %s", box.Source.Location, archive)
	}
	if err := checkout.Add(ctx, entry.Snapshot.HostCommit(), box.Host.Report); err != nil {
		return err
	}
	var unpacker safefs.Unpacker
	defer func() { err = errors.Join(err, unpacker.Close()) }()
	for section, dir := range map[string]string{saved.SectionHome: box.HomeDir(), saved.SectionRecords: box.Path()} {
		if _, err := unpacker.Section(section, dir); err != nil {
			return err
		}
	}
	if err := files.Restore(ctx, checkout, &unpacker, archive, entry.Snapshot); err != nil {
		return err
	}
	if err := errors.Join(files.RepairGitDir(ctx, checkout, box.Branch), checkout.PinGitFile()); err != nil {
		return err
	}
	return checkout.AdoptRefs(ctx, entry.ID)
}
