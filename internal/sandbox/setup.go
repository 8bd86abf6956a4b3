package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/crashpoint"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
)

// setUp readies a new sandbox, which runs and has its files, for its project.
func setUp(ctx context.Context, p *plan.Plan) error {
	box := p.Box
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	if err := checkVolumesIgnored(ctx, p); err != nil {
		return err
	}
	if err := startServices(ctx, box, engine, true); err != nil {
		return err
	}
	if stages := slices.Concat(p.Needs.Setup, box.Settings.Project.Start); len(stages) > 0 {
		// The gateway learns from the record which submodules it may serve.
		if err := box.Save(); err != nil {
			return err
		}
		if err := runStages(ctx, box, p.Config.Config, stages); err != nil {
			return err
		}
	}
	return openForwards(ctx, box)
}

// openForwards gives each of the project's ports a free one of the host's, unless the user chose one.
func openForwards(ctx context.Context, box *record.Sandbox) error {
	if len(box.Settings.Project.Forwards) == 0 {
		return nil
	}
	chosen, err := gatewayd.ReadPorts(box.Path())
	if err != nil {
		return err
	}
	for _, number := range box.Settings.Project.Forwards {
		if slices.ContainsFunc(chosen, func(port gatewayd.Port) bool { return port.Sandbox == number }) {
			continue
		}
		port, err := gatewayd.AddPort(ctx, box.Path(), gatewayd.Port{Sandbox: number})
		if err != nil {
			return err
		}
		box.Host.Report.Note("127.0.0.1:%d leads to port %d of %s", port.Host, number, box.Name)
	}
	return nil
}

// degradedError is a failure that leaves the sandbox itself fit for commands.
type degradedError struct{ error }

func (s degradedError) Unwrap() error { return s.error }

func (degradedError) Is(target error) bool { return target == ErrDegraded }

// resume mends the home, brings back the services, and after a start of the container runs the start commands.
func resume(ctx context.Context, box *record.Sandbox, engine backend.Backend, restarted bool) error {
	err := errors.Join(plan.RestoreDotfiles(ctx, box), startServices(ctx, box, engine, restarted))
	if err == nil && restarted && len(box.Settings.Project.Start) > 0 {
		var settings config.Config
		if settings, err = plan.CommandConfig(ctx, box); err == nil {
			err = runStages(ctx, box, settings, box.Settings.Project.Start)
		}
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return degradedError{fmt.Errorf("%s runs, but %w", box.Name, err)}
}

func runStages(ctx context.Context, box *record.Sandbox, settings config.Config, stages []devcontainer.Stage) error {
	for _, stage := range stages {
		group, ctx := errgroup.WithContext(ctx)
		for _, command := range stage {
			group.Go(func() error { return box.Host.Commands.SetUp(ctx, box, settings, command) })
		}
		if err := errors.Join(group.Wait(), crashpoint.At("setup.stage")); err != nil {
			return err
		}
	}
	return nil
}
