package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
)

// setUp readies a new sandbox, which runs and has its files, for its project.
func setUp(ctx context.Context, l *launch) error {
	defer timing.Step(ctx, "set up")()
	box, p := l.box, l.plan
	if err := forwardPorts(ctx, p); err != nil {
		return err
	}
	if err := WithFolders(ctx, box, func(f Folders) error { return checkWorkdir(box, f.Workspace) }); err != nil {
		return err
	}
	if err := checkVolumesIgnored(ctx, p); err != nil {
		return err
	}
	if err := reinstallPackages(ctx, box); err != nil {
		return err
	}
	if err := (serviceSet{box, l.engine}).start(ctx, true); err != nil {
		return err
	}
	if err := finishDependencies(ctx, l); err != nil {
		return err
	}
	if stages := p.SetupCommands(); len(stages) > 0 {
		// The gateway learns from the record which submodules it may serve.
		if err := box.Save(); err != nil {
			return err
		}
		if err := runStages(ctx, box, p.Config, stages); err != nil {
			return err
		}
	}
	noteMissingPrograms(ctx, p)
	return openForwards(ctx, box, p.EarlierForwards()...)
}

func checkWorkdir(box *record.Sandbox, workspace safefs.Folder) error {
	mounted := func(mount hostpath.Mount) bool { return state.Within(box.Workdir(), mount.Target) }
	// A path through a symlink of the repository is for the sandbox to resolve.
	exists := workspace.Exists(box.Settings.Workdir)
	if exists || slices.ContainsFunc(box.Settings.Mounts, mounted) {
		return nil
	}
	return fault.New(fault.NotFound, "the workspace has no folder %q", box.Settings.Workdir).
		Hint("--wd takes a folder of the repository, from its top")
}

// degradedError is a failure that leaves the sandbox itself fit for commands.
type degradedError struct{ error }

func (s degradedError) Unwrap() error { return s.error }

func (degradedError) Is(target error) bool { return target == ErrDegraded }

// resume brings back lost dotfiles, the services and the agent, and after a start of the container runs the start
// commands.
func resume(ctx context.Context, box *record.Sandbox, engine backend.Backend, restarted bool) error {
	err := WithFolders(ctx, box, func(f Folders) error { return plan.RestoreDotfiles(ctx, box, f.Home) })
	err = errors.Join(err, serviceSet{box, engine}.start(ctx, restarted))
	if restarted {
		err = errors.Join(err, reinstallPackages(ctx, box))
	}
	if err == nil && restarted && len(box.Settings.Project.Start) > 0 {
		var settings config.Config
		if settings, err = plan.CommandConfig(ctx, box); err == nil {
			err = runStages(ctx, box, settings, box.Settings.Project.Start)
		}
	}
	if err = errors.Join(err, ResumeAgent(ctx, box, restarted)); err == nil || ctx.Err() != nil {
		return err
	}
	return degradedError{fmt.Errorf("%s runs, but %w", box.Name, err)}
}

// ResumeAgent brings back the sandbox's interactive agent, for a caller that holds its lock. A sandbox is of use
// without that, so any failure but an interruption is only a warning.
func ResumeAgent(ctx context.Context, box *record.Sandbox, restarted bool) error {
	if box.Stopped {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := CopySession(ctx, box)
	if err == nil {
		err = box.Host.Commands.ResumeAgent(ctx, box, restarted)
	}
	if err != nil && ctx.Err() == nil {
		box.Host.Report.Warn("the agent of %s is not resumed: %v", box.Name, err)
		return nil
	}
	return err
}

func runStages(ctx context.Context, box *record.Sandbox, settings config.Config, stages []devcontainer.Stage) error {
	for _, stage := range stages {
		group, ctx := errgroup.WithContext(ctx)
		for _, command := range stage {
			group.Go(func() error {
				if command.Optional {
					return runOptional(ctx, box, settings, command)
				}
				err := box.Host.Commands.SetUp(ctx, box, settings, command)
				// Of these, only a devcontainer's commands name their folder.
				if hint := fault.HintOf(err); hint != "" && command.Dir != "" {
					return fault.New(fault.CodeOf(err), "%w", err).Hint("%s; --no-devcontainer leaves it out", hint)
				}
				return err
			})
		}
		if err := errors.Join(group.Wait(), crashpoint.At("setup.stage")); err != nil {
			return err
		}
	}
	return nil
}

// runOptional runs a command that came with the image. Nobody has asked for it, so it can't fail or hold up a sandbox.
func runOptional(ctx context.Context, box *record.Sandbox, settings config.Config, command devcontainer.Command) error {
	const limit = 5 * time.Minute
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	switch err := box.Host.Commands.SetUp(limited, box, settings, command); {
	case err == nil, ctx.Err() != nil:
		return err
	case limited.Err() != nil:
		box.Host.Report.Warn("%s was stopped, as it took more than %s", command.Label, limit)
	default:
		box.Host.Report.Warn("%v", err)
	}
	return nil
}
