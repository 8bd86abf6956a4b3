package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/install"
	"foundry/internal/plan"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/internal/timing"
	"foundry/network/gateway"
)

// quickFailure is how long an install may take to fail, and still be tried by each new sandbox.
const quickFailure = 5 * time.Second

// pendingInstall is what a step has left to run in the sandbox itself.
type pendingInstall struct {
	step     install.Step
	commands []install.Command
	// downloads says that the commands are the whole install, and not only what follows a copy.
	downloads bool
	// query is set if the sandbox has its commit's inputs.
	query *install.Query
	// uncached is what went wrong with the cache, if anything did.
	uncached error
}

// finish runs what is pending, through the rules. i may be nil.
func (i *installer) finish(ctx context.Context) error {
	if i == nil || len(i.pending) == 0 {
		return nil
	}
	defer timing.Step(ctx, "install in the sandbox")()
	// The gateway learns from the record which submodules it may serve.
	if err := i.box.Save(); err != nil {
		return err
	}
	for _, p := range i.pending {
		run := i.run
		if p.downloads && !p.step.Stated {
			run = i.runDownloading
		}
		if err := run(ctx, p); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err := i.excuse(p.step, err); err != nil {
			return err
		}
	}
	return nil
}

// excuse turns the failure of an automatic install into a note or a warning. A stated one fails, as set-up does.
func (i *installer) excuse(step install.Step, err error) error {
	switch report := i.box.Host.Report; {
	case err == nil, step.Stated:
		return err
	case len(step.Commands) == 0: // It would only have warmed a cache.
	case errors.Is(err, plan.ErrOffline), errors.Is(err, errNoTool):
		report.Note("%s are not installed: %v", step.Title(), err)
	default:
		hint := fault.HintOf(err)
		if hint != "" {
			hint = "\n" + hint
		}
		report.Warn("installing %s did not finish: %v%s\n`install` in the config says how to install, "+
			"and --no-install leaves it out", step.Title(), err, hint)
	}
	return nil
}

func (i *installer) run(ctx context.Context, p pendingInstall) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, plan.InstallTimeout, plan.ErrInstallTimeout)
	defer cancel()
	if p.uncached != nil {
		i.box.Host.Report.Note("%s are installed in the sandbox, and not cached: %v", p.step.Title(), p.uncached)
	}
	for _, command := range p.commands {
		inside := devcontainer.Command{Label: p.step.Tool, Args: command.Args}
		if command.Dir != i.box.Settings.Workdir {
			inside.Dir = path.Join(hostpath.Workspace, command.Dir)
		}
		if err = i.box.Host.Commands.SetUp(ctx, i.box, i.config, inside); err != nil {
			break
		}
	}
	if p.downloads {
		err = errors.Join(err, i.withTarget(ctx, func() error { return i.target.IgnoreOutputs(p.step) }))
	}
	return err
}

// runDownloading is run for an automatic install. It doesn't wait for a registry that is out of reach, and doesn't
// repeat a slow failure.
func (i *installer) runDownloading(ctx context.Context, p pendingInstall) error {
	if err := plan.CheckOnline(i.box); err != nil {
		return err
	}
	if err := i.checkTool(ctx, p.step); err != nil {
		return err
	}
	if p.query != nil {
		if err := i.earlierFailure(ctx, p); err != nil {
			return err
		}
	}
	began := time.Now()
	online, giveUp := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	var unwatched error
	watching.Go(func() { unwatched = i.watchRegistries(online, began, giveUp) })
	err := i.run(online, p)
	giveUp(nil)
	watching.Wait()
	switch cause := context.Cause(online); {
	case err == nil:
	case errors.Is(cause, plan.ErrOffline):
		return cause
	case p.query != nil && ctx.Err() == nil && !refused(err):
		err = errors.Join(err, unwatched, i.rememberFailure(ctx, p.step, *p.query, time.Since(began)))
	}
	return err
}

// errNoTool says that a project's package tool is missing, which is no failure of its install.
var errNoTool = errors.New("the sandbox has no")

func (i *installer) checkTool(ctx context.Context, step install.Step) error {
	ctx, cancel := record.AnswerWithin(ctx, i.box, record.CheckTimeout)
	defer cancel()
	client := Guest(i.box)
	name, args := step.ToolCheck()
	status, err := client.Run(ctx, guest.Command{Args: args, Dir: "/"})
	if err == nil && status.Code != 0 {
		err = fmt.Errorf("%w %s; `tools` or `packages` in the config can add it", errNoTool, name)
	}
	return errors.Join(err, client.Close())
}

// watchRegistries gives up once the gateway has failed to reach a host before any has answered. Package tools would
// try again for minutes.
func (i *installer) watchRegistries(ctx context.Context, since time.Time, giveUp context.CancelCauseFunc) error {
	before, err := gatewayd.ReadActivity(ctx, i.box.Path())
	if err != nil {
		return fault.OnlyIf(ctx.Err() == nil, err)
	}
	err = audit.Follow(ctx, i.box.Path(), func(event audit.Event) error {
		if event.Reason != gateway.ReasonUnreachable || event.Time.Before(since) {
			return nil
		}
		now, err := gatewayd.ReadActivity(ctx, i.box.Path())
		if err == nil && now.Usage.Answers == before.Usage.Answers {
			giveUp(fmt.Errorf("%w: %s", plan.ErrOffline, event.Detail))
		}
		return err
	})
	return fault.OnlyIf(ctx.Err() == nil, err)
}

func (i *installer) earlierFailure(ctx context.Context, p pendingInstall) error {
	q, err := plan.InstallQueryInside(i.box, *p.query)
	if err != nil {
		return err
	}
	return i.cache().Use(ctx, q.Key, func() error {
		entry, failed, err := i.cache().Find(ctx, q)
		if !failed || err != nil {
			return err
		}
		command := slices.Concat([]string{"foundry", "exec", i.box.Name, "--"}, p.commands[len(p.commands)-1].Args)
		return fault.New(fault.Failed, "it failed for an earlier sandbox, and is not tried again before %s",
			entry.Expires.Local().Format("15:04")).Hint("`%s` tries it now", install.Command{Args: command}.Line())
	})
}

func (i *installer) rememberFailure(ctx context.Context, step install.Step, q install.Query, took time.Duration) error {
	// What an agent has worked on may fail for reasons of its own making.
	if took < quickFailure || i.plan == nil {
		return nil
	}
	q, err := plan.InstallQueryInside(i.box, q)
	if err != nil {
		return err
	}
	return i.cache().Use(ctx, q.Key, func() error {
		_, err := i.cache().Obtain(ctx, q, nil, func(entry *install.Entry) error {
			entry.Name, entry.Failed = i.entryName(step), true
			return nil
		})
		return err
	})
}

func (i *installer) entryName(step install.Step) string {
	return i.box.Source.Name + ", " + step.Title()
}
