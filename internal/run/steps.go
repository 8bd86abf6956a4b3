package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/redact"
)

// execution is one request on its way through a Runner.
type execution struct {
	Runner
	Request
	place     Place
	judgement cmdrule.Judgement
	log       commandLog
	answers   answerStore
	input     *inputReplay
	vault     *redact.Vault
	// allowed are the denials that a person has lifted so far.
	allowed []Denial
	result  Result
}

// CheckRules judges a command under an approval policy. Its decision is never empty.
func CheckRules(policy cmdrule.Policy, approval Approval, args []string) cmdrule.Judgement {
	judgement := policy.Judge(args)
	switch {
	case judgement.Decision == "" && approval == Untrusted && !judgement.Trusted:
		judgement.Decision, judgement.Reason = cmdrule.Prompt, "it is not known to only read"
	case judgement.Decision == "":
		judgement.Decision, judgement.Reason = cmdrule.Allow, "no rule stands against it"
	case judgement.Reason == "":
		judgement.Reason = "a rule allows each of its commands"
	}
	return judgement
}

func (e *execution) run(ctx context.Context) (Result, error) {
	if len(e.Args) == 0 {
		return Result{}, fault.New(fault.Usage, "there is no command to run")
	}
	if err := e.prepareRedaction(); err != nil {
		return Result{}, err
	}
	e.Approval, e.Level = cmp.Or(e.Approval, Never), cmp.Or(e.Level, WorkspaceWrite)
	policy := cmdrule.Policy{Rules: cmdrule.In(e.place.Origin, e.place.rules), Unjudged: e.place.unjudged}
	e.judgement = CheckRules(policy, e.Approval, e.words())
	e.log = commandLog{dir: e.place.RecordDir, judgement: e.judgement}
	e.answers = answerStore{dir: e.place.RecordDir, folder: cmp.Or(e.Dir, e.place.Workdir), args: e.words()}
	if e.job != nil {
		e.log.job, e.allowed = e.job.id, e.job.allowed
	}
	if e.Approval.asksAfterDenial() {
		e.input = newInputReplay(e.Stdin)
	}
	defer func() { e.input.close() }()
	err := e.admit(ctx)
	if err == nil {
		err = e.runAdmitted(ctx)
	}
	if isRefusal(err) {
		err = errors.Join(err, e.log.refusal(fault.CodeOf(err)))
	}
	err = e.redactReport(err)
	return e.result, err
}

// words are the command as it is judged, shown and remembered.
func (e *execution) words() []string {
	if !e.JudgeEnv || len(e.Env) == 0 {
		return e.Args
	}
	return slices.Concat([]string{"env"}, e.Env, e.Args)
}

// admit returns nil if the command may have its first attempt, or at FullAccess may go on to ask for it.
func (e *execution) admit(ctx context.Context) error {
	switch {
	case e.judgement.Decision == cmdrule.Forbid:
		return fault.New(fault.Refused, "the command is forbidden: %s", e.judgement.Reason).
			Hint("`foundry policy check -- COMMAND` explains the decision")
	case e.Level == FullAccess:
		return nil
	case e.job != nil:
		return nil // Whoever has started it has asked.
	case e.judgement.Decision == cmdrule.Prompt:
		q := e.question(approvals.AskCommand, "", e.judgement.Reason)
		if text := e.followUp; text != "" {
			q.Reason += ", and it is to get a follow-up"
			q.Stdin, q.MoreStdin = text[:min(len(text), maxPreview)], len(text) > maxPreview
		}
		if err := e.require(ctx, q); err != nil {
			return err
		}
	}
	if e.Escalate {
		return e.escalateOnRequest(ctx)
	}
	return nil
}

func (e *execution) runAdmitted(ctx context.Context) error {
	switch {
	case e.admitOnly:
		return e.log.start("admitted", e.Level)
	case e.detach != nil:
		return e.detach(ctx, e)
	case e.Level == FullAccess:
		return e.runUnconfined(ctx)
	}
	if err := e.attempt(ctx); err != nil {
		return err
	}
	if e.result.ExitCode == 0 || e.result.TimedOut || e.result.Stopped || len(e.result.Denials) == 0 || e.NoRetry {
		return nil
	}
	if !e.Approval.asksAfterDenial() || !e.input.whole() {
		return e.answers.setDenials(ctx, e.allowable(e.result.Denials))
	}
	if widened, err := e.escalate(ctx, e.result.Denials); err != nil || !widened {
		return err
	}
	return e.attempt(ctx)
}

func (e *execution) attempt(ctx context.Context) (err error) {
	attempt := Attempt{Command: Command{Args: e.Args, Env: e.Env, Dir: e.Dir}, Level: e.Level, Allowed: e.allowed}
	stdout, stderr := e.newOutput(e.Stdout), e.newOutput(e.Stderr)
	attempt.Stdin, attempt.Stdout, attempt.Stderr = e.Stdin, stdout.head, stderr.head
	var tail outputTail
	if e.Level != FullAccess && !e.NoRetry && (e.Capture || e.job != nil || e.Approval != Never) {
		attempt.OutputCopy = &tail
	}
	if err := e.log.start("started", e.Level); err != nil {
		return err
	}
	if e.input != nil {
		var stop func() error
		if attempt.Stdin, stop, err = e.input.open(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	began := time.Now()
	result, err := e.execute(ctx, attempt)
	result.DurationMS, result.Level, result.Approval = time.Since(began).Milliseconds(), e.Level, e.Approval
	result.Denials = append([]Denial{}, result.Denials...)
	if err == nil { // Otherwise there is no ending to report.
		result.Attempts = e.result.Attempts + 1
	}
	if result.TimedOut {
		result.ExitCode = ExitTimeout
	} else if result.ExitCode != 0 {
		result.Denials = append(result.Denials, tail.suspectedDenials()...)
	}
	unsent := errors.Join(stdout.finish(), stderr.finish())
	result.Truncated = stdout.truncator.cut || stderr.truncator.cut
	result.Stdout, result.StdoutTail, result.StdoutBytes = stdout.kept()
	result.Stderr, result.StderrTail, result.StderrBytes = stderr.kept()
	e.result = result
	return errors.Join(err, unsent, e.log.end(result, err))
}

var errTimedOut = errors.New("the time ran out")

// execute hands an attempt to the executor, with foundry's signals and the time limit.
func (e *execution) execute(ctx context.Context, attempt Attempt) (Result, error) {
	if e.TakeSignals != nil {
		var release func()
		attempt.Signals, release = e.TakeSignals()
		defer release()
	}
	if e.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, e.Timeout, errTimedOut)
		defer cancel()
	}
	result, err := e.place.Executor.Run(ctx, attempt)
	// A job's guest keeps the time too.
	result.TimedOut = errors.Is(err, errTimedOut) || err != nil && errors.Is(context.Cause(ctx), errTimedOut)
	if result.TimedOut {
		err = without(err, errTimedOut, context.DeadlineExceeded)
	}
	return result, err
}

// without keeps what went wrong beside the expected errors, such as a failure to end the command.
func without(err error, expected ...error) error {
	//nolint:errorlint // Only the outermost join is taken apart.
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var rest []error
		for _, one := range joined.Unwrap() {
			rest = append(rest, without(one, expected...))
		}
		return errors.Join(rest...)
	}
	if slices.ContainsFunc(expected, func(one error) bool { return errors.Is(err, one) }) {
		return nil
	}
	return err
}
