package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"path/filepath"
	"strings"

	"foundry/credentials"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/internal/snapshot"
	"foundry/state"
)

// Fork makes a sandbox from this one's present state, and starts it. With no name it chooses one.
func Fork(ctx context.Context, box *record.Sandbox, name string) (*record.Sandbox, error) {
	if box.Damage != nil {
		return nil, box.Damage
	}
	if name != "" {
		if err := record.CheckName(name); err != nil {
			return nil, err
		}
	}
	if head, err := box.Files().Head(ctx); err != nil {
		return nil, box.ExplainLoss(err)
	} else if head.Rebasing {
		return nil, fault.New(fault.Refused,
			"a rebase is under way in %s, and would end on its branch and not the fork's", box.Name).
			Hint("finish or abort it first")
	}
	if _, err := box.VerifiedEngine(ctx); err != nil {
		return nil, err
	}
	listing, err := box.Checkout().Mirror.LastRefs()
	if err != nil {
		return nil, err
	}
	fork := &record.Sandbox{Record: box.Record, Host: box.Host}
	fork.Stopped, fork.Subnet = true, netip.Prefix{}
	var renew []string
	fork.Settings.Gateway.Grants, renew = credentials.Renew(box.Settings.Gateway.Grants)
	for nth := 1; ; nth++ {
		if fork.Name = name; name == "" {
			fork.Name = record.DefaultName(box.Name, "fork", nth)
		}
		fork.Branch = record.FreshBranch(listing, fork.Name)
		err := reserveName(ctx, fork, name != "", func() error { return forkFrom(ctx, fork, box, renew) })
		if name != "" || !errors.Is(err, record.ErrNameTaken) {
			return fork, err
		}
	}
}

// forkFrom first makes a whole, stopped sandbox, as a restore does.
func forkFrom(ctx context.Context, box, parent *record.Sandbox, renew []string) error {
	box.Host.Report.Step("Forking %s as %s", parent.Name, box.Name)
	fill := func() error { return copyFrom(ctx, box, parent, renew) }
	if err := withCopyIntent(ctx, box, "fork", "", fill); err != nil {
		return err
	}
	if err := warnIfDegraded(box, StartLocked(ctx, box)); err != nil {
		return fmt.Errorf("%s is made, but could not start: %w", box.Name, err)
	}
	if err := openForwards(ctx, box); err != nil {
		box.Host.Report.Warn("the project's ports are not forwarded: %v", err)
	}
	if box.Settings.HasVolumes() {
		box.Host.Report.Note("volumes, with the services' data, are not copied")
	}
	SyncOrWarn(ctx, box)
	return bringBackDependencies(ctx, box)
}

func copyFrom(ctx context.Context, box, parent *record.Sandbox, renew []string) error {
	scratch := box.Path(record.ScratchFolder, "fork")
	copyFiles := func() error { return forkFiles(ctx, box, parent, filepath.Join(scratch, saved.ArchiveFile)) }
	if err := errors.Join(saved.InScratch(scratch, copyFiles), crashpoint.At("fork.files")); err != nil {
		return err
	}
	rules, err := gatewayd.ReadRules(parent.Path())
	if err != nil {
		return err
	}
	err = errors.Join(state.WriteJSON(box.Path(gatewayd.RulesFile), rules), renewPlaceholders(ctx, box, renew))
	if err := errors.Join(err, copyPositionNote(box, parent), box.Touch(), context.Cause(ctx)); err != nil {
		return err
	}
	return errors.Join(box.SaveReady(), crashpoint.At("fork.recorded"))
}

// forkFiles copies the parent's files by way of an archive.
func forkFiles(ctx context.Context, box, parent *record.Sandbox, archive string) error {
	var manifest snapshot.Manifest
	err := Locked(ctx, parent, func() error {
		if parent.Damage != nil {
			return parent.Damage
		}
		skip, err := forkSession(box, parent)
		if err != nil {
			return err
		}
		return pauseIfNeeded(ctx, parent, func(running bool) (err error) {
			options := files.SaveOptions{Home: true, SkipInHome: skip, Running: running}
			manifest, _, err = saved.WriteArchive(ctx, parent, archive, options)
			return err
		})
	})
	if err != nil {
		return err
	}
	if len(manifest.Dropped) > 0 {
		box.Host.Report.Note("ignored build output is not copied: %s", strings.Join(manifest.Dropped, ", "))
	}
	if manifest.HostHead != "" {
		return fault.New(fault.Refused, "the host's worktree has left its branch").
			Hint("`foundry status` names the branch to switch back to")
	}
	return loadFiles(ctx, box, archive, manifest, files.LoadOptions{NewBranch: true, Transfer: record.GitTransfer(box)})
}

// forkSession gives the fork its parent's command if that is an agent, so that it can go on with a copy of the
// conversation. It returns the part of the home that is of the parent's session alone.
func forkSession(box, parent *record.Sandbox) (skip string, err error) {
	command, err := parent.CommandArgs()
	if _, isAgent := guest.ParseInvocation(command); err != nil || !isAgent {
		return path.Dir(guest.SessionLog), err
	}
	return guest.SessionLog, plan.WriteCommand(box, command)
}

// renewPlaceholders rewrites the settings in which agents keep their key.
func renewPlaceholders(ctx context.Context, box *record.Sandbox, renew []string) error {
	if len(renew) == 0 {
		return nil
	}
	return box.Files().Folders().ReplaceInHome(ctx, renew)
}
