package run

import (
	"cmp"
	"context"
	"errors"

	"foundry/compose"
	"foundry/internal/approvals"
	"foundry/internal/config"
	"foundry/internal/record"
)

// Guard returns the rules, the approvals and the audit log that each of a user's
// commands has to pass on its way into the sandbox. The caller adds the Confinement.
func Guard(box *record.Sandbox, settings config.Config) (Pipeline, error) {
	guard, err := Configured(settings, box.Host.Home, box.Host.Getenv)
	guard.Dir, guard.Place, guard.Ask = box.Path(), box.Name, box.Host.Ask
	guard.Origin = box.Source.Location
	return guard, err
}

// Runner is the CommandRunner of a real sandbox.
type Runner struct{}

// Admit takes the command that will run in the session through Guard.
func (Runner) Admit(ctx context.Context, box *record.Sandbox, settings config.Config, args []string) error {
	guard, err := Guard(box, settings)
	if err != nil {
		return err
	}
	return guard.Admit(ctx, box.Workdir(), args)
}

// RunGuarded takes a command that foundry runs for the user, such as a set-up
// command, through Guard. run makes the one attempt, with the streams it is given.
func RunGuarded(
	ctx context.Context, box *record.Sandbox, settings config.Config, request Request, run func(context.Context, Command) (ExitStatus, error),
) (Result, error) {
	guard, err := Guard(box, settings)
	if err != nil {
		return Result{}, err
	}
	guard.Executor, request.Folder = oneAttempt(run), cmp.Or(request.Folder, box.Workdir())
	return guard.Run(ctx, request)
}

// oneAttempt is a confinement that reports no denial, and so is never widened.
type oneAttempt func(context.Context, Command) (ExitStatus, error)

func (run oneAttempt) Run(ctx context.Context, attempt Attempt) (Outcome, error) {
	streams := compose.Streams{Stdout: attempt.Stdout, Stderr: attempt.Stderr}
	ending, err := run(ctx, Command{Args: attempt.Args, Streams: streams, WholeTree: true})
	return Outcome{ExitCode: ending.Code, OutOfMemory: ending.OutOfMemory}, err
}

func (oneAttempt) CanAllow(Denial) bool { return false }

func (oneAttempt) Allow(context.Context, Denial, approvals.Answer) error {
	return errors.ErrUnsupported
}
