package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// Create makes a sandbox, and returns once a command can run in its complete
// checkout. After a failure or Ctrl-C nothing of it is left, unless the request has KeepFailed.
func Create(ctx context.Context, host *record.Host, request plan.Request) (*record.Sandbox, error) {
	// The first step is reserveName's.
	return create(ctx, host, request, lifecycle()[1:])
}

func create(ctx context.Context, host *record.Host, request plan.Request, steps []step) (box *record.Sandbox, _ error) {
	err := plan.FindingFiles(host, func() error {
		return plan.With(ctx, host, request, func(p *plan.Plan) error {
			box = p.Box
			return createPlanned(ctx, p, steps)
		})
	})
	return box, err
}

// createPlanned gives the planned sandbox a name, unless it has one, and makes it.
func createPlanned(ctx context.Context, p *plan.Plan, steps []step) error {
	box, host, request := p.Box, p.Box.Host, p.Request
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	build := func() error {
		if len(request.Command) > 0 {
			if err := host.Commands.Admit(ctx, box, p.Config, request.Command); err != nil {
				return err
			}
		}
		host.Report.Step("Creating %s", box.Name)
		l := &launch{box: box, plan: p, engine: engine, runtime: p.Runtime, secrets: p.Secrets}
		err := l.run(ctx, seedBesideStart(p, steps))
		if code := fault.CodeOf(err); request.KeepFailed && (code == CodeSetup || code == CodeService) {
			return keepFailed(ctx, l, err)
		}
		return err
	}
	if request.Name != "" {
		return reserveName(ctx, box, true, build)
	}
	for nth := 1; ; nth++ {
		box.Name = record.DefaultName(box.Source.Name, box.Branch, nth)
		if err := reserveName(ctx, box, false, build); !errors.Is(err, record.ErrNameTaken) {
			return err
		}
	}
}

// CodeSetup is the code of a set-up command that failed.
const CodeSetup fault.Code = "setup_failed"

// keepFailed commits a sandbox whose set-up has failed, and adds the way on to that failure.
func keepFailed(ctx context.Context, l *launch, failure error) error {
	l.box.SetUpFailed = true
	if err := errors.Join(context.Cause(ctx), openForwards(ctx, l.box)); err != nil {
		return errors.Join(failure, err)
	}
	if err := commit(ctx, l); err != nil {
		return errors.Join(failure, err)
	}
	const kept = "%[1]s is kept: `foundry attach %[1]s` gets you in, and `foundry rebuild %[1]s` runs its set-up again"
	return fault.New(fault.CodeOf(failure), "%w", failure).Hint("%[2]s\n"+kept, l.box.Name, fault.HintOf(failure))
}

// reserveName takes the sandbox's name, records the intent to make it, and runs build,
// which must commit. If build fails, teardown undoes it. wait is for a name that another command has locked.
func reserveName(ctx context.Context, box *record.Sandbox, wait bool, build func() error) error {
	host := box.Host
	attempt := func() error {
		if _, err := recoverInterrupted(ctx, host, box.Name); err == nil {
			return record.NameTaken(box.Name)
		} else if !errors.Is(err, record.ErrNoSandbox) {
			return err
		}
		if dir := host.Home.Worktree(box.Name); safefs.Exists(dir) {
			return fault.New(fault.Exists, "the kept worktree %s %w", dir, record.ErrNameTaken).
				Hint("choose another name with --name, or delete that folder once you are done with it")
		}
		box.ID, box.Phase, box.CreatedAt = record.NewID(), record.Creating, time.Now().UTC()
		err := (&launch{box: box}).run(ctx, only(stepIntent))
		if err == nil {
			err = build()
		}
		if err == nil || box.Phase == record.Ready {
			return err
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if undo := teardown(ctx, box); undo != nil {
			undo = fmt.Errorf("the next command will clear away the rest, since this one couldn't: %w", undo)
			return errors.Join(err, undo)
		}
		return err
	}
	if wait {
		return host.WithLock(ctx, box.Name, attempt)
	}
	free, err := host.TryLock(box.Name, attempt)
	if err == nil && !free {
		return record.NameTaken(box.Name)
	}
	return err
}

func recordIntent(_ context.Context, l *launch) error {
	if err := safefs.Dir(l.box.Path()).Make(0o700); err != nil {
		return err
	}
	if err := crashpoint.At("claim.folder"); err != nil {
		return err
	}
	if err := l.box.Save(); err != nil {
		return err
	}
	return state.SyncDir(l.box.Host.Home.Path("sandboxes"))
}

// addWorktree makes the folders that the container mounts, as yet empty.
func addWorktree(ctx context.Context, l *launch) error {
	return errors.Join(l.box.Files().Create(ctx, l.box.Base), crashpoint.At("new.worktree"))
}

func seedFiles(ctx context.Context, l *launch) error {
	seed, err := l.plan.Seed()
	if err != nil {
		return err
	}
	seed.Layout.Filled = func(filled worktree.Source) { l.submodules = append(l.submodules, filled) }
	return l.box.Files().Seed(ctx, seed)
}

func noteSubmodules(_ context.Context, l *launch) error {
	l.box.Settings.Git.Submodules = append(l.box.Settings.Git.Submodules, l.submodules...)
	l.box.Settings.Untrusted = l.plan.Untrusted()
	return nil
}

func commit(ctx context.Context, l *launch) error {
	if err := l.box.Touch(); err != nil {
		return err
	}
	if err := l.box.SaveReady(); err != nil {
		return err
	}
	l.plan.StoreTrust(ctx)
	return nil
}
