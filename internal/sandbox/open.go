package sandbox

import (
	"context"
	"errors"
	"fmt"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/merge"
)

// Open returns the named sandbox, which may be damaged. It waits for one that
// is being made, rewound or rebuilt, and finishes or clears away what a killed command has left of it.
func Open(ctx context.Context, host *record.Host, name string) (*record.Sandbox, error) {
	if !record.ValidName(name) {
		return nil, record.NotFound(name)
	}
	box, err := host.Read(name)
	if err != nil || box.Phase == record.Ready && box.Damage == nil && !isChanging(host, name) {
		return box, err
	}
	err = host.WithLock(ctx, name, func() (err error) {
		box, err = recoverInterrupted(ctx, host, name)
		return err
	})
	return box, err
}

func isChanging(host *record.Host, name string) bool {
	return host.IsRewinding(name) || host.IsRebuilding(name)
}

// All returns the sandboxes by name, less those being made or removed right now.
func All(ctx context.Context, host *record.Host) ([]*record.Sandbox, error) {
	names, err := host.Names()
	if err != nil {
		return nil, err
	}
	read, failures := make([]*record.Sandbox, len(names)), make([]error, len(names))
	InParallel(len(names), func(i int) { read[i], failures[i] = host.Read(names[i]) })
	var boxes []*record.Sandbox
	for i, name := range names {
		box, err := read[i], failures[i]
		if err == nil && (box.Phase != record.Ready || box.Damage != nil) {
			box, err = recoverIfFree(ctx, host, name)
		}
		if err != nil && !errors.Is(err, record.ErrNoSandbox) {
			return nil, err
		}
		if err == nil {
			boxes = append(boxes, box)
		}
	}
	return boxes, nil
}

// Locked runs change with the sandbox read afresh, while nothing else changes it.
func Locked(ctx context.Context, box *record.Sandbox, change func() error) error {
	return box.Host.WithLock(ctx, box.Name, func() error {
		now, err := recoverInterrupted(ctx, box.Host, box.Name)
		if err != nil {
			return err
		}
		if now.ID != box.ID {
			return record.NotFound(box.Name) // destroyed, and the name used again
		}
		*box = *now
		return change()
	})
}

// recoverInterrupted reads a sandbox whose lock the caller holds, and tears down one that a killed command
// was making or removing. One that is left half rewound or half rebuilt counts as damaged.
func recoverInterrupted(ctx context.Context, host *record.Host, name string) (*record.Sandbox, error) {
	box, err := host.Read(name)
	if err != nil {
		return nil, err
	}
	if box.Phase == record.Ready {
		if box.Damage == nil {
			box.Damage = finishRewind(ctx, box)
		}
		if box.Damage == nil {
			box.Damage = finishRebuild(ctx, box)
		}
		return box, nil
	}
	host.Report.Step("Clearing away what an interrupted command left of %s", name)
	if err := teardown(ctx, box); err != nil {
		return nil, notCleared(box, err)
	}
	return nil, record.NotFound(name)
}

func notCleared(box *record.Sandbox, err error) error {
	err = fmt.Errorf("clear away what is left of %s: %w", box.Name, err)
	if code := fault.CodeOf(err); code == fault.Engine || code == record.CodeOtherEngine {
		return fault.New(code, "%w", err).Hint("the next command does that once its engine answers; "+
			"`foundry destroy --without-engine %s` goes ahead without it", box.Name)
	}
	return err
}

// ClearWithoutEngine removes what the host has of a sandbox that an interrupted command was making or removing, if its
// engine can't be asked and the options allow it. That holds no work, and prune finds the rest later.
func ClearWithoutEngine(
	ctx context.Context, host *record.Host, name string, options DestroyOptions,
) (result DestroyResult, cleared bool) {
	if !options.WithoutEngine || !record.ValidName(name) {
		return result, false
	}
	err := host.WithLock(ctx, name, func() error {
		box, err := host.Read(name)
		if err != nil || box.Phase == record.Ready {
			return fault.OnlyIf(!errors.Is(err, record.ErrNoSandbox), err)
		}
		if _, err := box.VerifiedEngine(ctx); err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		result.ID, box.Removal.WithoutEngine, cleared = box.ID, true, true
		return teardown(ctx, box)
	})
	if result.Name, result.Result, result.Err = name, Destroyed, err; err != nil {
		result.Result = Failed
	}
	return result, cleared || err != nil
}

func recoverIfFree(ctx context.Context, host *record.Host, name string) (box *record.Sandbox, err error) {
	free, err := host.TryLock(name, func() error {
		// An engine out of reach must not hold up the others either.
		if box, err = host.Read(name); err == nil && box.Phase != record.Ready && box.Docker.Remote() {
			brief, cancel := box.Briefly(ctx)
			defer cancel()
			if _, down := box.Engine(brief); down != nil && !box.Removal.WithoutEngine {
				box.Damage = notCleared(box, down)
				return nil
			}
		}
		if box, err = recoverInterrupted(ctx, host, name); err == nil || errors.Is(err, record.ErrNoSandbox) {
			return err
		}
		// One that can't be cleared yet must not hide all the others.
		uncleared := err
		if box, err = host.Read(name); err == nil {
			box.Damage = uncleared
		}
		return err
	})
	if err == nil && !free {
		return nil, record.NotFound(name)
	}
	return box, err
}

// Repair writes state.json again from its copy.
func Repair(ctx context.Context, box *record.Sandbox) error {
	return Locked(ctx, box, func() error {
		halfChanged := isChanging(box.Host, box.Name) && fault.CodeOf(box.Damage) != state.CodeDamaged
		if box.Damage == nil || box.ID == "" || halfChanged {
			return box.Damage
		}
		if !safefs.Exists(box.Checkout().SandboxGitDir()) {
			return fault.New(state.CodeDamaged, "the git directory of %s is gone", box.Name).
				Hint("`foundry destroy %s` saves what is left", box.Name)
		}
		box.Damage = nil
		return box.Save()
	})
}

// Recover finishes or undoes the changes to a checkout that killed commands
// have left half made, and says so. Every command begins with it. What can't be
// recovered yet is only a warning here: the commands that need it refuse.
func Recover(ctx context.Context, host *record.Host) {
	warn := func(err error) {
		if err != nil && ctx.Err() == nil {
			host.Report.Warn("%v", err)
		}
	}
	warn(merge.RecoverMerges(ctx, host.Home, host.Report))
	warn(recoverChanges(ctx, host, worktree.RewindIntent))
	warn(recoverChanges(ctx, host, worktree.RebuildIntent))
	warn(recoverCopies(ctx, host))
	warn(saved.RemoveStoredKeys(ctx, host))
}

// recoverChanges sees to the intents of a kind that is stored under a sandbox's name.
func recoverChanges(ctx context.Context, host *record.Host, kind string) error {
	names, err := host.Home.IntentKeys(kind)
	for _, name := range names {
		// Whoever has the lock is the change itself, or sees to it first.
		_, failure := host.TryLock(name, func() error {
			box, err := recoverInterrupted(ctx, host, name)
			if errors.Is(err, record.ErrNoSandbox) {
				return host.Home.DropIntent(kind, name)
			} else if err != nil {
				return err
			}
			return box.Damage
		})
		err = errors.Join(err, failure)
	}
	return err
}
