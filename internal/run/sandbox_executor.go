package run

import (
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"strings"
	"time"

	"foundry/compose"
	"foundry/internal/access"
	"foundry/internal/approvals"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/network"
	"foundry/state"
)

// SandboxExecutor runs commands in one folder of a sandbox.
type SandboxExecutor struct {
	Box *record.Sandbox
	// Dir is Folder's result. Empty means the sandbox's own working folder.
	Dir string
	Env []string
	// Through, if set, stands around each run in a container, for instance to lend it a terminal.
	Through func(run Command, use func(Command) (int, error)) (int, error)
}

// Folder reads a folder that is relative to the workspace, or absolute as the sandbox sees it.
func Folder(spelled string) (string, error) {
	if spelled == "" {
		return "", nil
	}
	dir := path.Clean(spelled)
	if !path.IsAbs(dir) {
		dir = path.Join(hostpath.Workspace, dir)
	}
	if !state.Within(dir, hostpath.Workspace) {
		return "", fault.New(fault.Refused, "%s is outside the workspace", spelled).Hint("name a folder of the repository, from its top")
	}
	return dir, nil
}

// Pipeline reads the sandbox's config afresh, and returns the pipeline for one command.
func (c SandboxExecutor) Pipeline(ctx context.Context) (Pipeline, error) {
	settings, err := plan.CommandConfig(ctx, c.Box)
	if err != nil {
		return Pipeline{}, err
	}
	guard, err := Guard(c.Box, settings)
	guard.Executor, guard.Variables, guard.WhilePaused = c, c.Env, func(ctx context.Context, use func() error) error { return sandbox.WhilePaused(ctx, c.Box, use) }
	return guard, err
}

// Workdir is where commands run, as the sandbox sees it.
func (c SandboxExecutor) Workdir() string {
	if c.Dir == "" {
		return c.Box.Workdir()
	}
	return c.Dir
}

// Run runs one attempt. The gateway knows a sandbox and not its processes, so the
// denials are all those of the sandbox while the command ran.
func (c SandboxExecutor) Run(ctx context.Context, attempt Attempt) (outcome Outcome, err error) {
	if attempt.Level == FullAccess {
		return c.runOnHost(ctx, attempt)
	}
	if len(attempt.Allowed) > 0 {
		takeBack, failure := c.lend(ctx, attempt.Allowed)
		if failure != nil {
			return outcome, failure
		}
		defer func() { err = errors.Join(err, takeBack()) }()
	}
	began := time.Now()
	ending, err := c.runInside(ctx, attempt)
	outcome = Outcome{ExitCode: ending.Code, OutOfMemory: ending.OutOfMemory}
	if ending.Code == 0 && err == nil && attempt.OutputCopy == nil {
		return outcome, nil
	}
	activity, unread := gatewayd.ReadActivity(context.WithoutCancel(ctx), c.Box.Path())
	if unread != nil {
		c.Box.Host.Report.Warn("the network denials are unknown: %v", unread)
	}
	outcome.Denials = NetworkDenials(activity.Refusals, began)
	return outcome, err
}

func (c SandboxExecutor) runInside(ctx context.Context, attempt Attempt) (ending ExitStatus, err error) {
	run := Command{
		Args: attempt.Args, Env: c.Env, Dir: c.Dir, Signals: attempt.Signals, ReadOnly: attempt.Level == ReadOnly, WholeTree: true,
		Streams: compose.Streams{Stdin: attempt.Stdin, Stdout: attempt.Stdout, Stderr: attempt.Stderr},
	}
	if attempt.OutputCopy != nil {
		run.Stdout, run.Stderr = io.MultiWriter(run.Stdout, attempt.OutputCopy), io.MultiWriter(run.Stderr, attempt.OutputCopy)
		run.Diagnose = true
	}
	use := func(run Command) (_ int, err error) {
		ending, err = Run(ctx, c.Box, run)
		return ending.Code, err
	}
	if c.Through == nil {
		_, err = use(run)
	} else {
		_, err = c.Through(run, use)
	}
	return ending, err
}

func (c SandboxExecutor) runOnHost(ctx context.Context, attempt Attempt) (Outcome, error) {
	top, err := state.RealPath(c.Box.Checkout().Dir())
	if err != nil {
		return Outcome{}, err
	}
	dir, err := filepath.EvalSymlinks(top + strings.TrimPrefix(c.Workdir(), hostpath.Workspace))
	if err != nil {
		return Outcome{}, fault.New(fault.NotFound, "%s has no folder %s: %w", c.Box.Name, c.Workdir(), err)
	}
	if !state.Within(dir, top) {
		return Outcome{}, fault.New(fault.Refused, "%s leads outside the workspace", c.Workdir())
	}
	return OnHost(ctx, attempt, dir, c.Env)
}

func (c SandboxExecutor) lend(ctx context.Context, denials []Denial) (takeBack func() error, err error) {
	rules := make([]network.Rule, len(denials))
	for i, denial := range denials {
		if rules[i], err = network.ParseAllow(denial.Rule); err != nil {
			return nil, err
		}
	}
	if err := sandbox.EnsureRunning(ctx, c.Box); err != nil {
		return nil, err
	}
	return gatewayd.TemporaryAllow(ctx, c.Box.Path(), rules)
}

// CanAllow is true of a host that a rule can allow. A container's mounts are fixed when it is made.
func (c SandboxExecutor) CanAllow(denial Denial) bool {
	_, err := network.ParseAllow(denial.Rule)
	return denial.Kind == NetworkDenial && err == nil
}

// Allow allows the host for the whole sandbox, and after Always for new ones too.
func (c SandboxExecutor) Allow(ctx context.Context, denial Denial, answer approvals.Answer) error {
	rule, err := network.ParseAllow(denial.Rule)
	if err != nil {
		return err
	}
	if err := access.Approve(ctx, c.Box, rule); err != nil || answer != approvals.Always {
		return err
	}
	host := c.Box.Host
	file, err := state.ConfigFile(host.Getenv)
	if err != nil {
		return err
	}
	return config.Editor{Home: host.Home, Path: file}.Add(ctx, "network.allow", rule.String())
}
