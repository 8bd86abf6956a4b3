package confine

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"foundry/internal/confine/files"
	"foundry/internal/confine/job"
	"foundry/internal/fault"
	"foundry/internal/gitindex"
	"foundry/internal/hostprogram"
	"foundry/internal/run"
	"foundry/internal/timing"
	"foundry/state"
)

const (
	// maxStarts is how often a run looks for the files to guard, if one is gone by the time it is mounted.
	maxStarts = 20
	// startPause, times the starts so far, is the longest wait before the next.
	startPause = 20 * time.Millisecond
)

// errFilesChanged says that the command was not started, since the files are no longer as the layout has them.
var errFilesChanged = errors.New("a file that was to be guarded could not be mounted")

// launch is one confined attempt, ready for the system's own means to start it.
type launch struct {
	*Executor
	run.Attempt
	layout files.Layout
	bans   func() []files.Ban
	bundle string
	store  lasting
	// gitTrace is where git tells the guard of its errors.
	gitTrace string
	// gateway waits until the gateway is made, which happens while the confinement starts.
	gateway func() (*runGateway, error)
}

// Run runs one attempt, and afterwards puts what it must not have made in quarantine.
func (c *Executor) Run(ctx context.Context, attempt run.Attempt) (outcome run.Result, err error) {
	if attempt.Level == run.FullAccess {
		return run.OnHost(ctx, attempt, c.Dir)
	}
	ca, bundle, err := sharedCA(ctx, c.home)
	if err != nil {
		return outcome, err
	}
	store, err := c.openStore(ctx, attempt.Level)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	rules := store.open(c.rulesFor(attempt, bundle))
	if err := c.markWritable(ctx, rules); err != nil {
		return outcome, err
	}
	var opened *runGateway
	var opening errgroup.Group
	opening.Go(func() (err error) {
		opened, err = c.newGateway(ctx, ca, attempt, store)
		return err
	})
	defer func() {
		if opening.Wait() == nil {
			err = errors.Join(err, opened.close())
			outcome.Denials = append(run.NetworkDenials(opened.Refusals(), time.Time{}), outcome.Denials...)
		}
	}()
	l := launch{Executor: c, Attempt: attempt, bundle: bundle, store: store, gateway: func() (*runGateway, error) {
		err := opening.Wait()
		return opened, err
	}}
	for starts := 1; ; starts++ {
		outcome, err = l.runGuarded(ctx, rules, starts == 1)
		if !errors.Is(err, errFilesChanged) || starts == maxStarts {
			return outcome, err
		}
		if err := timing.Sleep(ctx, rand.N(time.Duration(starts)*startPause)); err != nil {
			return outcome, err
		}
	}
}

func (l launch) runGuarded(ctx context.Context, rules files.Rules, warn bool) (run.Result, error) {
	guard, endJournal, err := l.startGuard(ctx, rules)
	if err != nil {
		return run.Result{}, err
	}
	if warn {
		l.warnOfHiddenWork(guard.Layout)
		l.warnOfUnlifted(rules, guard.Layout)
		for _, path := range guard.Unread {
			l.report.Warn("%s can't be read as a git config, so the hooks that it names are not guarded", path)
		}
	}
	l.layout, l.bans, l.gitTrace = guard.Layout, guard.Bans, guard.Trace
	outcome, err := l.run(ctx)
	if errors.Is(err, errFilesChanged) {
		return outcome, errors.Join(err, endJournal())
	}
	moves, quarantineErr := l.quarantine(context.WithoutCancel(ctx), guard)
	if l.options.ListMoves {
		outcome.Denials = append(outcome.Denials, moves...)
	}
	return outcome, errors.Join(err, quarantineErr, endJournal(), l.suggestRepo(guard.Layout, outcome.ExitCode != 0))
}

// markWritable keeps foundry from ever running a program that the command writes.
func (c *Executor) markWritable(ctx context.Context, rules files.Rules) error {
	var folders []string
	for _, pattern := range rules.AllowWrite {
		// A command can't make an allowed path that is missing.
		if _, err := os.Stat(pattern.Path); err == nil {
			folders = append(folders, pattern.Path)
		}
	}
	return hostprogram.MarkWritable(ctx, c.home, c.report, folders...)
}

func (c *Executor) warnOfHiddenWork(layout files.Layout) {
	var hidden []string
	for _, region := range layout.Regions {
		if region.Access == files.Hidden && state.Within(region.Path, c.Dir) {
			hidden = append(hidden, region.Path)
		}
	}
	if tracked := gitindex.Tracked(c.Dir, hidden); len(tracked) > 0 {
		c.report.Warn("git tracks what is hidden, so `git commit -a` in this run could delete it: %s",
			strings.Join(tracked, ", "))
	}
}

func (c *Executor) rulesFor(attempt run.Attempt, bundle string) files.Rules {
	rules := c.rules
	rules.AllowRead = append(literal(bundle), rules.AllowRead...)
	if attempt.Level == run.ReadOnly {
		if rules.AllowWrite = nil; inWorktree(c.home, c.Dir) {
			rules.AllowRead = append(rules.AllowRead, literal(c.Dir)...)
		}
	}
	for _, denial := range attempt.Allowed {
		if path, ok := c.allowablePath(denial); ok {
			rules.AllowWrite = slices.Concat(rules.AllowWrite, literal(path))
		}
	}
	return rules
}

// streams copies the output to OutputCopy, except where that would cost stdout its terminal.
func (l launch) streams() job.Streams {
	streams := job.Streams{In: l.Stdin, Out: l.Stdout, Err: l.Stderr}
	if l.OutputCopy != nil {
		streams.Err = io.MultiWriter(l.OutputCopy, l.Stderr)
		if file, ok := l.Stdout.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
			streams.Out = io.MultiWriter(l.OutputCopy, l.Stdout)
		}
	}
	return streams
}

// runCommand has the supervisor run the command.
func (l launch) runCommand(ctx context.Context, started *job.Job, g *runGateway, proxy, temp string) (int, error) {
	code, err := started.Run(ctx, l.Args, l.environment(g, proxy, temp), l.Signals)
	unstarted, ok := errors.AsType[*job.StartError](err)
	switch {
	case !ok:
		return code, err
	case unstarted.Cause == syscall.ENOENT:
		return 0, fault.New(run.CodeNoProgram, "there is no program %q that the confined command may read", l.Args[0]).
			Hint("a shell line needs a shell: foundry run -- sh -c 'LINE'")
	}
	return 0, fault.New(fault.Refused, "%q can't be run: %w", l.Args[0], unstarted)
}
