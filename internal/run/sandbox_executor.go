package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/network"
	"foundry/state"
)

// sandboxExecutor runs commands in a sandbox, or at FullAccess in its worktree on the host.
type sandboxExecutor struct {
	box     *record.Sandbox
	request Request
}

func sandboxPlace(box *record.Sandbox, request Request) Place {
	return Place{
		Executor: sandboxExecutor{box, request},
		Name:     box.Name, Workdir: box.Workdir(), RecordDir: box.Path(), Origin: box.Source.Location,
		whilePaused: func(ctx context.Context, use func() error) error { return sandbox.WhilePaused(ctx, box, use) },
	}
}

// Run runs one attempt. The gateway knows a sandbox and not its processes, so the
// denials are all those of the sandbox while the command ran.
func (s sandboxExecutor) Run(ctx context.Context, attempt Attempt) (result Result, err error) {
	if attempt.Level == FullAccess {
		return s.runOnHost(ctx, attempt)
	}
	if len(attempt.Allowed) > 0 {
		revoke, failure := s.allowTemporarily(ctx, attempt.Allowed)
		if failure != nil {
			return result, failure
		}
		defer func() { err = errors.Join(err, revoke()) }()
	}
	if attempt.unattended = s.request.Approval == Never; attempt.unattended {
		release, failure := s.box.MarkUnattended(ctx)
		if failure != nil {
			return result, failure
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	began := time.Now()
	status, err := s.runInside(ctx, attempt)
	result = Result{ExitCode: status.Code, OutOfMemory: status.OutOfMemory, Stopped: status.Stopped}
	if status.Code == 0 && err == nil && attempt.OutputCopy == nil {
		return result, nil
	}
	result.Denials = denialsSince(ctx, s.box, began)
	return result, err
}

func denialsSince(ctx context.Context, box *record.Sandbox, began time.Time) []Denial {
	activity, unread := gatewayd.ReadActivity(context.WithoutCancel(ctx), box.Path())
	if unread != nil {
		box.Host.Report.Warn("the network denials are unknown: %v", unread)
	}
	return NetworkDenials(activity.Refusals, began)
}

func (s sandboxExecutor) runInside(ctx context.Context, a Attempt) (_ ExitStatus, err error) {
	a.ReadOnly, a.WholeTree = a.Level == ReadOnly, true
	if a.OutputCopy != nil {
		a.Stdout, a.Stderr = io.MultiWriter(a.Stdout, a.OutputCopy), io.MultiWriter(a.Stderr, a.OutputCopy)
		a.Diagnose = true
	}
	if s.request.TakeTerminal != nil {
		release, failure := s.request.TakeTerminal(&a.Command)
		if failure != nil {
			return ExitStatus{}, failure
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	a.Setup, a.job = s.request.setUp, s.request.job
	return Run(ctx, s.box, a.Command)
}

func (s sandboxExecutor) runOnHost(ctx context.Context, attempt Attempt) (Result, error) {
	if err := plan.NeedWorktree(s.box, "run it inside, or copy what it needs out with `foundry cp`"); err != nil {
		return Result{}, err
	}
	top, err := state.RealPath(s.box.Checkout().Dir())
	if err != nil {
		return Result{}, err
	}
	inside := cmp.Or(attempt.Dir, s.box.Workdir())
	dir, err := filepath.EvalSymlinks(top + strings.TrimPrefix(inside, hostpath.Workspace))
	if err != nil {
		return Result{}, fault.New(fault.NotFound, "%s has no folder %s: %w", s.box.Name, inside, err)
	}
	if !state.Within(dir, top) {
		return Result{}, fault.New(fault.Refused, "%s leads outside the workspace", inside)
	}
	return OnHost(ctx, attempt, dir)
}

func (s sandboxExecutor) allowTemporarily(ctx context.Context, denials []Denial) (revoke func() error, err error) {
	rules := make([]network.Rule, len(denials))
	for i, denial := range denials {
		if rules[i], err = network.ParseAllow(denial.Rule); err != nil {
			return nil, err
		}
	}
	if err := sandbox.EnsureRunning(ctx, s.box); err != nil {
		return nil, err
	}
	return gatewayd.TemporaryAllow(ctx, s.box.Path(), rules)
}

// CanAllow is true of a host that a rule can allow. A container's mounts are fixed when it is made.
func (sandboxExecutor) CanAllow(denial Denial) bool {
	_, err := network.ParseAllow(denial.Rule)
	return denial.Kind == NetworkDenial && err == nil
}

// Allow allows the host for the whole sandbox, and after Always for new ones too.
func (s sandboxExecutor) Allow(ctx context.Context, denial Denial, answer approvals.Answer) error {
	return approvals.ApplyToHost(ctx, s.box, denial.Rule, answer)
}

// runReadOnly runs a command in a copy of the sandbox's container in which every mount is read-only. The copy joins
// that container's network, and so has the same gateway and no other way out.
func runReadOnly(ctx context.Context, box *record.Sandbox, cmd Command) (status ExitStatus, err error) {
	if err := sandbox.StartOrWarn(ctx, box); err != nil {
		return status, err
	}
	cfg, err := box.Host.UserConfig()
	if err != nil {
		return status, err
	}
	r, err := plan.PrepareRuntime(ctx, box, cfg)
	if err != nil {
		return status, err
	}
	if err := plan.CheckMounts(ctx, box); err != nil {
		return status, err
	}
	if err := sandbox.CheckGitFile(ctx, box); err != nil {
		return status, err
	}
	if err := plan.FillSystemVolumes(ctx, box, r); err != nil {
		return status, err
	}
	helper := plan.MainContainer(box, r)
	for i := range helper.Mounts {
		helper.Mounts[i].ReadOnly = true
	}
	client := sandbox.HelperGuest(box, helper)
	const notFound = 127 // as a shell says it
	if status, err = runWith(ctx, box, client, cmd); status.Code == notFound && box.Settings.WritableRoot {
		box.Host.Report.Note("%s", readOnlyLacks)
	}
	return status, err
}

const readOnlyLacks = "--sandbox read-only starts from the image, and so lacks what sudo has installed; " +
	"`packages` in the config adds to the image"
