package sandbox

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/internal/timing"
	"foundry/state"
)

// hostFiles leads from the copy of what a rebuild changes in the sandbox's folder on the host, to that folder.
func (r *rebuilding) hostFiles() safefs.Reset {
	changed := []string{record.EtcFolder, plan.ServicesFolder, record.ComposeFile, gatewayd.PortsFile}
	others := func(entry safefs.Entry) bool {
		top, _, _ := strings.Cut(entry.Path, "/")
		return !slices.Contains(changed, top)
	}
	return safefs.Reset{From: filepath.Join(r.scratch(), "host"), To: r.box.Path(), KeepTimes: true, Except: others}
}

// backUp also takes a checkpoint, since a set-up that succeeds may overwrite an edit too.
func (r *rebuilding) backUp(ctx context.Context, _ *launch) error {
	defer timing.Step(ctx, "back up the files")()
	box := r.box
	checkpoint, err := r.addCheckpoint(ctx, saved.BeforeRebuild)
	if err == nil {
		err = r.update(func(next *rebuildIntent) { next.Checkpoint = checkpoint.Label })
	}
	var backup files.Backup
	if err == nil {
		backup, err = box.Files().Folders().BackUp(ctx, r.scratch(), checkpoint.Snapshot)
	}
	if host := r.hostFiles(); err == nil {
		host.From, host.To = host.To, host.From
		err = errors.Join(safefs.Dir(host.To).Make(0o700), host.Do(ctx), state.SyncAll(r.scratch()))
	}
	if err != nil {
		return fault.New(saved.CodeNotSaved, "the files of %s could not be saved, so it is not rebuilt: %w",
			box.Name, err)
	}
	if len(backup.Without) > 0 {
		box.Host.Report.Note("this build output is too large to put back after a failure: %s",
			safefs.AbridgeList(backup.Without))
	}
	return r.update(func(next *rebuildIntent) {
		// A folder that the backup leaves out may hold work too, such as an .env, which only the checkpoint has.
		if next.Backup = &backup; len(backup.Without) > 0 {
			next.Checkpoint = ""
		}
	})
}

// putBack first saves files that have changed: the user may have edited them on the host, for days after a kill.
func (r *rebuilding) putBack(ctx context.Context, _ *launch) error {
	box, backup := r.box, *r.Backup
	backup.Dir = r.scratch()
	if err := r.hostFiles().Do(ctx); err != nil {
		return err
	}
	edited, err := box.Files().Folders().PutBack(ctx, backup, func() error {
		kept, err := r.addCheckpoint(ctx, saved.FailedRebuild)
		if err == nil {
			box.Host.Report.Note("what was changed in the files of %s since the rebuild began is undone; "+
				"`foundry rewind %[1]s %s` brings it back", box.Name, kept.Label)
		}
		return err
	})
	if len(edited) > 0 {
		box.Host.Report.Warn("changed just now, and so left as they are: %s", safefs.AbridgeList(edited))
	}
	if err != nil {
		return err
	}
	return errors.Join(state.SyncAll(box.Path()), crashpoint.At("rebuild.put-back"))
}

func (r *rebuilding) addCheckpoint(ctx context.Context, kind saved.CheckpointKind) (saved.CheckpointEntry, error) {
	var added saved.CheckpointEntry
	err := r.withCheckpoints(ctx, func(all *saved.Checkpoints) (err error) {
		added, err = all.Add(ctx, kind, "", files.SaveOptions{})
		return err
	})
	return added, err
}

// dropCheckpoint is for a sandbox that is as it was again.
func (r *rebuilding) dropCheckpoint(ctx context.Context) error {
	return r.withCheckpoints(ctx, func(all *saved.Checkpoints) error {
		if entry, err := all.Find(r.Checkpoint); err == nil {
			return all.Remove(entry)
		}
		return nil
	})
}

func (r *rebuilding) withCheckpoints(ctx context.Context, use func(*saved.Checkpoints) error) error {
	return r.box.WithLock(ctx, record.CheckpointLock, func() error {
		all, err := saved.ReadCheckpoints(r.box)
		if err != nil {
			return err
		}
		return use(all)
	})
}
