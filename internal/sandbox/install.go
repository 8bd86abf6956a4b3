package sandbox

import (
	"context"
	"errors"
	"path"
	"slices"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/install"
	"foundry/internal/plan"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// installer gives a sandbox its project's dependencies: first what the cache has, which needs no container, and then
// what has to run in the sandbox itself.
type installer struct {
	box    *record.Sandbox
	config config.Config
	// plan is set for a new sandbox only. No other may fill the cache.
	plan *plan.Plan
	// rebuilding says that the files have been in no archive, which may keep only part of a folder.
	rebuilding bool
	// submodules are those of the sandbox that its record has yet to name.
	submodules []worktree.Source

	// target is set while the sandbox's folders are open.
	target  install.Target
	tree    *git.Tree
	pending []pendingInstall
}

// copyDependencies is the lifecycle's step. setUp finishes it.
func copyDependencies(ctx context.Context, l *launch) error {
	l.installer = &installer{
		box: l.box, config: l.plan.Config, rebuilding: l.plan.Previous != nil, submodules: l.submodules,
	}
	if !l.installer.rebuilding {
		l.installer.plan = l.plan
	}
	if l.box.InVolumes() {
		return nil
	}
	return l.installer.copy(ctx)
}

// finishDependencies is for a sandbox that runs. Only then can its guest write what the cache has into volumes.
func finishDependencies(ctx context.Context, l *launch) error {
	if l.installer != nil && l.box.InVolumes() {
		if err := l.installer.copy(ctx); err != nil {
			return err
		}
	}
	return l.installer.finish(ctx)
}

// bringBackDependencies is for a running sandbox whose files came from an archive, which leaves them out. The sandbox
// is whole already, so only Ctrl-C is an error.
func bringBackDependencies(ctx context.Context, box *record.Sandbox) (err error) {
	i := &installer{box: box}
	err = i.withTarget(ctx, func() (err error) {
		if len(i.steps()) == 0 {
			return nil
		}
		if i.config, err = plan.CommandConfig(ctx, box); err != nil {
			return err
		}
		return i.copySteps(ctx)
	})
	if err == nil {
		err = i.finish(ctx)
	}
	if err != nil && ctx.Err() == nil {
		box.Host.Report.Warn("the project's dependencies are not installed: %v", err)
	}
	return context.Cause(ctx)
}

func (i *installer) cache() install.Cache { return install.Cache{Home: i.box.Host.Home} }

func (i *installer) steps() []install.Step {
	switch s := i.box.Settings; {
	case s.Install.Auto:
		return install.Detect(i.target.Workspace, s.Workdir)
	case len(s.Install.Commands) > 0:
		return []install.Step{install.Stated(s.Install.Commands, s.Workdir)}
	}
	return nil
}

func (i *installer) copy(ctx context.Context) error {
	return i.withTarget(ctx, func() error { return i.copySteps(ctx) })
}

func (i *installer) copySteps(ctx context.Context) error {
	for _, step := range i.steps() {
		done := timing.Step(ctx, "copy "+step.Title())
		if err := i.copyStep(ctx, step); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err := i.excuse(step, err); err != nil {
			return err
		}
		done()
	}
	return nil
}

// copyStep copies what the cache has for a step, and notes what is left to do.
func (i *installer) copyStep(ctx context.Context, step install.Step) error {
	s, folder := i.box.Settings, path.Join(hostpath.Workspace, step.Dir, step.Folder)
	if step.Folder != "" && slices.ContainsFunc(s.Mounts, func(m hostpath.Mount) bool {
		return state.Within(folder, m.Target) || state.Within(m.Target, folder)
	}) {
		return nil // An install would replace the user's own files.
	}
	// The host can't write to a volume.
	inVolume := slices.ContainsFunc(s.Project.Volumes, func(v services.Volume) bool {
		return state.Within(v.Target, hostpath.Workspace) && step.Writes(path.Base(v.Target)) ||
			state.Within(v.Target, hostpath.GuestHome) && step.Folder == ""
	})
	present := step.Folder != "" && !inVolume && i.target.HasPackages(path.Join(step.Dir, step.Folder))
	if present && i.plan != nil {
		return nil // The commit or a copy has brought them.
	}
	left := pendingInstall{step: step, commands: step.Commands, downloads: true}
	q, same, err := i.query(ctx, step)
	if same {
		left.query = &q
	} else {
		left.commands = step.InSandbox()
	}
	if err == nil && !inVolume && !s.Install.Uncached {
		err = i.cache().Use(ctx, q.Key, func() error {
			entry, err := i.obtain(ctx, step, q, same)
			if err != nil || !entry.Whole() || entry.Failed {
				return err
			}
			if i.rebuilding {
				entry = entry.WithoutInstalled(i.target)
			}
			// With other inputs, the package caches still spare most downloads.
			added, err := i.copyEntry(ctx, entry, same)
			if same && err == nil {
				if left = (pendingInstall{step: step}); added || !present {
					left.commands, present = step.AfterCopy(entry), false
				}
			}
			return err
		})
	}
	if refused(err) || errors.Is(err, plan.ErrInstallTimeout) || errors.Is(err, plan.ErrOffline) && !step.Stated {
		return err
	}
	if left.uncached = err; !present && len(left.commands) > 0 {
		i.pending = append(i.pending, left)
	}
	return nil
}

// query also reports whether the sandbox's files have the same inputs as its base commit.
func (i *installer) query(ctx context.Context, step install.Step) (q install.Query, same bool, err error) {
	if i.plan != nil {
		i.tree, same = i.plan.Pristine()
	} else if i.tree == nil {
		if i.tree, err = i.box.Checkout().Mirror.Tree(ctx, i.box.Base); err != nil {
			return q, false, err
		}
	}
	inputs, err := step.InputsIn(i.tree, i.box.Settings.Install.Inputs)
	if err == nil && !same {
		var changed bool
		changed, err = i.changed(ctx, inputs)
		same = !changed
	}
	if err == nil {
		q, err = plan.InstallQuery(ctx, i.box, slices.Concat(i.box.Settings.Git.Submodules, i.submodules), step, inputs)
	}
	return q, same && !inputs.Linked() && err == nil, err
}

// obtain returns the entry that serves the sandbox, if there is one. A new sandbox with the commit's inputs makes it.
func (i *installer) obtain(
	ctx context.Context, step install.Step, q install.Query, same bool,
) (entry install.Entry, err error) {
	if i.plan == nil || !same {
		entry, _, err = i.cache().Find(ctx, q)
		return entry, err
	}
	report := i.box.Host.Report
	var failure error
	waiting := report.Waiting("another foundry that is installing " + step.Title())
	entry, err = i.cache().Obtain(ctx, q, waiting, func(entry *install.Entry) error {
		if err := errors.Join(plan.CheckOnline(i.box), i.admit(ctx, step)); err != nil {
			return err
		}
		report.Step("Installing %s, once for all sandboxes", step.Title())
		entry.Name = i.entryName(step)
		failure = i.plan.FillInstall(ctx, step, entry)
		entry.Failed = errors.Is(failure, plan.ErrInstallFailed) && ctx.Err() == nil
		return fault.OnlyIf(!entry.Failed, failure)
	})
	if entry.Failed && errors.Is(failure, plan.ErrInstallTimeout) {
		err = errors.Join(err, i.rememberFailure(ctx, step, q, plan.InstallTimeout))
	}
	return entry, errors.Join(err, fault.OnlyIf(entry.Failed, failure))
}

// admit takes a step's commands through the rules, as the sandbox's set-up is.
func (i *installer) admit(ctx context.Context, step install.Step) error {
	for _, command := range append(slices.Clone(step.Commands), install.Command{Args: step.Warm}) {
		if len(command.Args) == 0 {
			continue
		}
		if err := i.box.Host.Commands.Admit(ctx, i.box, i.config, command.Args); err != nil {
			return fault.New(fault.Refused, "`%s`: %w", command, err)
		}
	}
	return nil
}

func refused(err error) bool { return err != nil && fault.CodeOf(err) == fault.Refused }
