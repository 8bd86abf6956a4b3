package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// Create makes a sandbox, and returns once a command can run in its complete
// checkout. After a failure or Ctrl-C nothing of it is left.
func (m *Manager) Create(ctx context.Context, request Request) (box *Sandbox, err error) {
	plan, err := m.newPlan(ctx, request, false)
	if err != nil {
		return nil, err
	}
	engine, err := plan.box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.Home.Create(); err != nil {
		return nil, err
	}
	hold, err := plan.mirror.Hold(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, hold.Unlock()) }()
	defer plan.askHostTools(ctx)()
	if err := plan.complete(ctx, engine); err != nil {
		return nil, err
	}
	if err := crashpoint.At("new.fetched"); err != nil {
		return nil, err
	}
	if err := plan.equip(ctx); err != nil {
		return nil, err
	}
	if plan.mirror.Source.HasToken() {
		m.Report.Note("the token in the URL was used for this fetch, and is not kept")
	}
	box = plan.box
	for nth := 1; ; nth++ {
		if request.Name == "" {
			box.Name = defaultName(box.Source.Name, box.Branch, nth)
		}
		err := box.claim(ctx, request.Name != "", func() error { return plan.build(ctx) })
		if request.Name != "" || !errors.Is(err, errNameTaken) {
			return box, err
		}
	}
}

var errNameTaken = errors.New("already exists")

func nameTaken(name string) error {
	return fault.New(fault.Exists, "a sandbox named %q %w", name, errNameTaken).
		Hint("join it with `foundry attach %s`, or choose another name with --name", name)
}

// claim takes the sandbox's name, records the intent to make it, and runs build,
// which must commit. If build fails, the ordinary teardown undoes it.
func (b *Sandbox) claim(ctx context.Context, wait bool, build func() error) error {
	m := b.manager
	attempt := func() error {
		if _, err := m.settle(ctx, b.Name); err == nil {
			return nameTaken(b.Name)
		} else if !errors.Is(err, ErrNoSandbox) {
			return err
		}
		if dir := m.Home.Worktree(b.Name); exists(dir) {
			return fault.New(fault.Exists, "the kept worktree %s %w", dir, errNameTaken).
				Hint("choose another name with --name, or delete that folder once you are done with it")
		}
		b.ID, b.Phase, b.CreatedAt = newID(), Creating, time.Now().UTC()
		err := b.recordIntent()
		if err == nil {
			err = build()
		}
		if err == nil || b.Phase == Ready {
			return err
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if undo := b.teardown(ctx); undo != nil {
			return errors.Join(err, fmt.Errorf("the next command will clear away the rest, since this one couldn't: %w", undo))
		}
		return err
	}
	if wait {
		return m.withLock(ctx, b.Name, attempt)
	}
	free, err := m.ifFree(b.Name, attempt)
	if err == nil && !free {
		return nameTaken(b.Name)
	}
	return err
}

func onlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

func (b *Sandbox) recordIntent() error {
	if err := safefs.Dir(b.Path()).Make(0o700); err != nil {
		return err
	}
	if err := crashpoint.At("claim.folder"); err != nil {
		return err
	}
	if err := b.save(); err != nil {
		return err
	}
	if err := state.SyncDir(b.manager.Home.Path("sandboxes")); err != nil {
		return err
	}
	return crashpoint.At("claim.recorded")
}

// build makes the files while Docker makes the network and the container. The
// container starts only after them, so no program of the image meets the host at work.
func (p *Plan) build(ctx context.Context) error {
	b := p.box
	if len(p.request.Command) > 0 {
		if err := b.manager.Commands.Admit(ctx, b, p.config.Config, p.request.Command); err != nil {
			return err
		}
	}
	b.manager.Report.Step("Creating %s", b.Name)
	checkout := worktree.Checkout{Mirror: p.mirror, ID: b.ID, Name: b.Name}
	group, inner := errgroup.WithContext(ctx)
	mountable, filled := make(chan struct{}), make(chan struct{})
	var submodules []worktree.Source
	group.Go(func() error {
		if err := checkout.Add(inner, b.Base, b.manager.Report); err != nil {
			return err
		}
		if err := crashpoint.At("new.worktree"); err != nil {
			return err
		}
		if err := p.renderHome(); err != nil {
			return err
		}
		close(mountable)
		if err := p.fill(inner, checkout, func(s worktree.Source) { submodules = append(submodules, s) }); err != nil {
			return err
		}
		close(filled)
		return crashpoint.At("new.files")
	})
	group.Go(func() error {
		return b.launch(inner, launch{runtime: p.runtime, secrets: p.secrets, mountable: mountable, filled: filled})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	b.Settings.Git.Submodules = submodules
	if err := p.forwardPorts(ctx); err != nil {
		return err
	}
	if err := b.checkWorkdir(); err != nil {
		return err
	}
	defer timing.Step(ctx, "set up, and record")()
	if err := p.setUp(ctx); err != nil {
		return err
	}
	if err := errors.Join(crashpoint.At("new.launched"), context.Cause(ctx)); err != nil {
		return err
	}
	if err := b.touch(); err != nil {
		return err
	}
	if err := b.commit(); err != nil {
		return err
	}
	if err := p.trust().Grant(context.WithoutCancel(ctx), p.granted); err != nil {
		b.manager.Report.Warn("the next sandbox will need --trust again, as it could not be stored: %v", err)
	}
	return nil
}
