package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// Create makes a sandbox, and returns once a command can run in its complete
// checkout. After a failure or Ctrl-C nothing of it is left.
func Create(ctx context.Context, host *record.Host, request plan.Request) (box *record.Sandbox, err error) {
	plan, err := plan.New(ctx, host, request, false)
	if err != nil {
		return nil, err
	}
	engine, err := plan.Box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	if err := host.Home.Create(); err != nil {
		return nil, err
	}
	hold, err := plan.Mirror.Hold(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, hold.Unlock()) }()
	defer plan.AskHostTools(ctx)()
	if err := plan.Complete(ctx, engine); err != nil {
		return nil, err
	}
	if err := crashpoint.At("new.fetched"); err != nil {
		return nil, err
	}
	if err := plan.PrepareImage(ctx); err != nil {
		return nil, err
	}
	if plan.Mirror.Source.HasToken() {
		host.Report.Note("the token in the URL was used for this fetch, and is not kept")
	}
	box = plan.Box
	for nth := 1; ; nth++ {
		if request.Name == "" {
			box.Name = record.DefaultName(box.Source.Name, box.Branch, nth)
		}
		err := reserveName(ctx, box, request.Name != "", func() error { return build(ctx, plan) })
		if request.Name != "" || !errors.Is(err, record.ErrNameTaken) {
			return box, err
		}
	}
}

// reserveName takes the sandbox's name, records the intent to make it, and runs build,
// which must commit. If build fails, the ordinary teardown undoes it.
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
		err := recordIntent(box)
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
			return errors.Join(err, fmt.Errorf("the next command will clear away the rest, since this one couldn't: %w", undo))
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

func recordIntent(box *record.Sandbox) error {
	if err := safefs.Dir(box.Path()).Make(0o700); err != nil {
		return err
	}
	if err := crashpoint.At("claim.folder"); err != nil {
		return err
	}
	if err := box.Save(); err != nil {
		return err
	}
	if err := state.SyncDir(box.Host.Home.Path("sandboxes")); err != nil {
		return err
	}
	return crashpoint.At("claim.recorded")
}

// build makes the files while Docker makes the network and the container. The
// container starts only after them, so no program of the image meets the host at work.
func build(ctx context.Context, p *plan.Plan) error {
	box := p.Box
	if len(p.Request.Command) > 0 {
		if err := box.Host.Commands.Admit(ctx, box, p.Config.Config, p.Request.Command); err != nil {
			return err
		}
	}
	box.Host.Report.Step("Creating %s", box.Name)
	checkout := worktree.Checkout{Mirror: p.Mirror, ID: box.ID, Name: box.Name}
	group, inner := errgroup.WithContext(ctx)
	mountable, filled := make(chan struct{}), make(chan struct{})
	var submodules []worktree.Source
	group.Go(func() error {
		if err := checkout.Add(inner, box.Base, box.Host.Report); err != nil {
			return err
		}
		if err := crashpoint.At("new.worktree"); err != nil {
			return err
		}
		if err := p.RenderHome(); err != nil {
			return err
		}
		close(mountable)
		if err := p.Fill(inner, checkout, func(s worktree.Source) { submodules = append(submodules, s) }); err != nil {
			return err
		}
		close(filled)
		return crashpoint.At("new.files")
	})
	group.Go(func() error {
		return launch(inner, box, launchOptions{runtime: p.Runtime, secrets: p.Secrets, mountable: mountable, filled: filled})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	box.Settings.Git.Submodules = submodules
	if err := forwardPorts(ctx, p); err != nil {
		return err
	}
	if err := checkWorkdir(box); err != nil {
		return err
	}
	defer timing.Step(ctx, "set up, and record")()
	if err := setUp(ctx, p); err != nil {
		return err
	}
	if err := errors.Join(crashpoint.At("new.launched"), context.Cause(ctx)); err != nil {
		return err
	}
	if err := box.Touch(); err != nil {
		return err
	}
	if err := box.SaveReady(); err != nil {
		return err
	}
	if err := p.Trust().Add(context.WithoutCancel(ctx), p.Granted); err != nil {
		box.Host.Report.Warn("the next sandbox will need --trust again, as it could not be stored: %v", err)
	}
	return nil
}
