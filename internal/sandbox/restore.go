package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"

	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/internal/snapshot"
	"foundry/state"
)

// Restore brings back the newest destroyed sandbox with a name or an id, under
// newName if that is given, and starts it on the current engine.
func Restore(ctx context.Context, host *record.Host, nameOrID, newName string) (box *record.Sandbox, _ error) {
	if newName != "" {
		if err := record.CheckName(newName); err != nil {
			return nil, err
		}
	}
	var failure error
	err := plan.FindingFiles(host, func() error {
		box, failure = restore(ctx, host, nameOrID, newName)
		unseen, _ := errors.AsType[*fault.Error](failure)
		if fault.CodeOf(failure) != backend.CodeUnseen || !mayMoveToVolumes(box) {
			return nil
		}
		// It is whole, but in folders that this engine doesn't see. The way from there into volumes is the trash.
		result := Destroy(ctx, box, DestroyOptions{})
		if result.Err != nil {
			failure = errors.Join(failure, result.Err)
			return nil //nolint:nilerr // An error here would ask for another try. The caller gets failure.
		}
		nameOrID, failure = result.TrashID, nil
		return unseen
	})
	return box, cmp.Or(err, failure)
}

func mayMoveToVolumes(box *record.Sandbox) bool {
	cfg, err := box.Host.UserConfig()
	unchosen := err == nil && cfg.Files == ""
	return unchosen && safefs.Exists(box.Path()) && !box.InVolumes() && len(box.Settings.Mounts) == 0
}

func restore(ctx context.Context, host *record.Host, nameOrID, newName string) (*record.Sandbox, error) {
	entry, err := saved.FindInTrash(host, nameOrID)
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
	if err := host.RememberEngine(facts.Endpoint); err != nil {
		return nil, err
	}
	box := &record.Sandbox{Record: entry.Sandbox, Host: host}
	box.Name, box.Docker = cmp.Or(newName, box.Name), record.EngineRef{Endpoint: facts.Endpoint, ID: facts.ID}
	box.Stopped, box.Subnet = true, netip.Prefix{}
	plan.BringGatewayHome(box)
	if box.Storage, err = storageForRestore(box); err != nil {
		return nil, err
	}
	err = saved.WithEntryLock(ctx, host, entry, func() error {
		if !safefs.Exists(host.Home.Trash(entry.ID)) {
			return saved.NotInTrash(nameOrID)
		}
		// A destroy that was killed may have left the original half removed, with the refs that this needs.
		if _, err := Open(ctx, host, entry.Sandbox.Name); err != nil && !errors.Is(err, record.ErrNoSandbox) {
			return err
		}
		return reserveName(ctx, box, true, func() error { return restoreFrom(ctx, box, entry) })
	})
	return box, err
}

// restoreFrom first makes a whole, stopped sandbox, so that the work is back even if it can't start.
func restoreFrom(ctx context.Context, box *record.Sandbox, entry saved.TrashEntry) error {
	box.Host.Report.Step("Restoring %s", box.Name)
	if err := obtainHelperImage(ctx, box); err != nil {
		return err
	}
	fill := func() error { return takeFromTrash(ctx, box, entry) }
	if err := withCopyIntent(ctx, box, "restore", entry.ID, fill); err != nil {
		return err
	}
	if err := warnIfDegraded(box, StartLocked(ctx, box)); err != nil {
		return fmt.Errorf("%s is restored, but could not start: %w", box.Name, err)
	}
	return bringBackDependencies(ctx, box)
}

func takeFromTrash(ctx context.Context, box *record.Sandbox, entry saved.TrashEntry) error {
	archive := entry.Archive(box.Host)
	options := files.LoadOptions{RefsOf: entry.ID, Transfer: record.GitTransfer(box)}
	// A lost mirror is fetched with today's git.timeout. A broken config fails only the start that follows.
	if cfg, err := box.Host.UserConfig(); err == nil {
		options.Transfer = box.Host.Transfer(cfg)
	}
	err := loadFiles(ctx, box, archive, entry.Snapshot, options)
	if errors.Is(err, files.ErrNoMirror) {
		return fault.New(fault.Git, "%s can't be restored: %w", box.Name, err).
			Hint("try again once %s can be read; the sandbox's changed files and git directory are in %s",
				box.Source.Location, archive)
	}
	if errors.Is(err, safefs.ErrNameTaken) || errors.Is(err, safefs.ErrNoRoom) {
		return fault.New(fault.Refused, "%s can't be restored to this disk: %w", box.Name, err).
			Hint("restore it into volumes, with `files: volume`")
	}
	if err := errors.Join(err, crashpoint.At("restore.files")); err != nil {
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
	return errors.Join(saved.RemoveLocked(ctx, box.Host, entry, box.Name), crashpoint.At("restore.emptied"))
}

// loadFiles fills a sandbox that is being restored or forked.
func loadFiles(
	ctx context.Context, box *record.Sandbox, archive string, manifest snapshot.Manifest, options files.LoadOptions,
) error {
	options.Base, options.Branch = box.Base, box.Branch
	return saved.ReadArchive(archive, func(from io.Reader) error {
		return box.Files().Load(ctx, from, manifest, options)
	})
}

const (
	copyIntentKind    = "copy"
	copyIntentVersion = 1
)

// copyIntent is a fork or a restore, until its sandbox is whole. The phase Creating is
// seen only by a command that meets that sandbox; this has any command clear it away.
type copyIntent struct {
	Version int    `json:"version"`
	Command string `json:"command"`
	Name    string `json:"name"`
	ID      string `json:"id"`
	// TrashID is the entry that goes once the sandbox is whole.
	TrashID string `json:"trash_id,omitempty"`
}

// withCopyIntent runs fill, which commits the sandbox or leaves it to reserveName's teardown.
func withCopyIntent(ctx context.Context, box *record.Sandbox, command, trashID string, fill func() error) error {
	record := copyIntent{copyIntentVersion, command, box.Name, box.ID, trashID}
	intent, err := state.RecordIntent(ctx, box.Host.Home, copyIntentKind, box.ID, record, nil)
	if err != nil {
		return err
	}
	return errors.Join(fill(), intent.Done())
}

func recoverCopies(ctx context.Context, host *record.Host) error {
	return state.RecoverIntents(host.Home, copyIntentKind, copyIntentVersion, func(stored copyIntent) error {
		box, err := Open(ctx, host, stored.Name)
		if errors.Is(err, record.ErrNoSandbox) || err == nil && box.ID != stored.ID {
			host.Report.Note("the interrupted %s that was making %s is undone", stored.Command, stored.Name)
			return nil
		} else if err != nil {
			return err
		}
		if stored.TrashID != "" {
			entry, err := saved.ReadEntry(host, stored.TrashID)
			if err == nil {
				err = saved.RemoveFromTrash(ctx, host, entry)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		host.Report.Note("the interrupted %s has made %s whole; `foundry start %[2]s` starts it",
			stored.Command, stored.Name)
		return nil
	})
}
