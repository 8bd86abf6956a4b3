package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/redact"
)

// Approval says when a person is asked.
type Approval string

// The approval policies. A rule that says prompt asks under all but Never, where it refuses.
const (
	Never     Approval = "never"
	OnFailure Approval = "on-failure"
	OnRequest Approval = "on-request"
	Untrusted Approval = "untrusted"
)

// asksAfterDenial reports whether a second attempt can follow the first.
func (a Approval) asksAfterDenial() bool { return a == OnFailure || a == Untrusted }

// ExitTimeout is the exit code of a command whose time ran out.
const ExitTimeout = 124

// DefaultMaxOutput is how much of each captured stream is kept.
const DefaultMaxOutput = 10 << 20

// Pipeline is the policy, and the place, that commands run under.
type Pipeline struct {
	Executor Executor
	Rules    []cmdrule.Rule
	Approval Approval
	// NoUnconfined forbids FullAccess, however it is asked for.
	NoUnconfined bool
	// NoSandbox says that nothing outlives the command, so that the answer ForSandbox holds for it alone.
	NoSandbox bool
	// Origin is the repository or folder in which the answer Always holds for a command.
	Origin string
	// Variables are those that the caller sets for the command, as NAME=VALUE.
	Variables []string
	// WhilePaused, if set, runs use while no program that can write the command's files does.
	WhilePaused func(ctx context.Context, use func() error) error
	// Dir is an existing host-only folder. It holds the audit log and the remembered answers.
	Dir string
	// Place names the sandbox in questions.
	Place string
	// Ask gets a person's answer, or fails with ErrNobody. Nil is nobody.
	Ask func(context.Context, approvals.Question) (approvals.Answer, error)
	// SaveRule stores the rule for the answer Always.
	SaveRule func(context.Context, cmdrule.Rule) error
	// Divert, if set, gives an attempt foundry's signals until restore.
	Divert func() (signals <-chan os.Signal, restore func())
}

// Request is a command, and how its caller wants it run.
type Request struct {
	Args []string
	// Folder is where it runs. Answers are remembered by it.
	Folder string
	// Level is WorkspaceWrite if empty.
	Level Level
	// Escalate asks for more access before the first attempt.
	Escalate bool
	// Timeout bounds each attempt. Zero is no limit.
	Timeout time.Duration
	// Capture puts the output in the Result, and not in Stdout and Stderr.
	Capture bool
	// MaxOutput bounds each stream. Zero is DefaultMaxOutput if captured, and else no limit.
	MaxOutput      int64
	Redact         bool
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Result is the last attempt at a command.
type Result struct {
	ExitCode    int      `json:"exit_code"`
	Stdout      string   `json:"stdout"`
	Stderr      string   `json:"stderr"`
	Truncated   bool     `json:"truncated"`
	TimedOut    bool     `json:"timed_out"`
	OutOfMemory bool     `json:"out_of_memory"`
	DurationMS  int64    `json:"duration_ms"`
	Denials     []Denial `json:"denials"`
	Level       Level    `json:"sandbox"`
	// Attempts is 0 if the command was refused, and 2 after an escalation.
	Attempts int `json:"attempts"`
}

// RanDespite reports whether the command ran, and err is at most a refusal to try it again.
func (r Result) RanDespite(err error) bool {
	code := fault.CodeOf(err)
	return r.Attempts > 0 && (err == nil || code == fault.Refused || code == approvals.CodeAborted)
}

// execution is one request on its way through the pipeline.
type execution struct {
	Pipeline
	Request
	verdict cmdrule.Verdict
	input   *inputReplay
	vault   *redact.Vault
	lifted  []Denial
	started bool
	result  Result
}

// Run takes a command through the pipeline. A refusal has the code fault.Refused.
// See Result.RanDespite.
func (p Pipeline) Run(ctx context.Context, request Request) (Result, error) {
	p.Approval, request.Level = cmp.Or(p.Approval, Never), cmp.Or(request.Level, WorkspaceWrite)
	j := &execution{Pipeline: p, Request: request}
	if len(j.Args) == 0 {
		return Result{}, fault.New(fault.Usage, "there is no command to run")
	}
	if err := j.prepareRedaction(); err != nil {
		return Result{}, err
	}
	if j.Approval.asksAfterDenial() {
		j.input = newInputReplay(j.Stdin)
	}
	defer func() { j.input.close() }()
	err := j.run(ctx)
	if code := fault.CodeOf(err); code == fault.Refused || code == approvals.CodeAborted {
		err = errors.Join(err, j.auditRefusal(code))
	}
	err = j.redactReport(err)
	return j.result, err
}

// CheckRules is the verdict on a command under an approval policy. Its decision is never empty.
func CheckRules(rules []cmdrule.Rule, approval Approval, args []string) cmdrule.Verdict {
	verdict := cmdrule.Judge(rules, args)
	switch {
	case verdict.Decision == "" && approval == Untrusted && !verdict.Trusted:
		verdict.Decision, verdict.Reason = cmdrule.Prompt, "it is not known to only read"
	case verdict.Decision == "":
		verdict.Decision, verdict.Reason = cmdrule.Allow, "no rule stands against it"
	case verdict.Reason == "":
		verdict.Reason = "a rule allows each of its commands"
	}
	return verdict
}

func (j *execution) run(ctx context.Context) error {
	if err := j.admit(ctx); err != nil {
		return err
	}
	if j.Level == FullAccess {
		return j.runUnconfined(ctx)
	}
	if err := j.attempt(ctx); err != nil {
		return err
	}
	if j.result.ExitCode == 0 || j.result.TimedOut || len(j.result.Denials) == 0 {
		return nil
	}
	if !j.Approval.asksAfterDenial() || !j.input.whole() {
		return j.rememberDenials(ctx)
	}
	if widened, err := j.escalate(ctx, j.result.Denials); err != nil || !widened {
		return err
	}
	return j.attempt(ctx)
}

// admit returns nil if the command may have its first attempt, or at FullAccess may go on to ask for it.
func (j *execution) admit(ctx context.Context) error {
	j.verdict = CheckRules(cmdrule.In(j.Origin, j.Rules), j.Approval, j.Args)
	switch {
	case j.verdict.Decision == cmdrule.Forbid:
		return fault.New(fault.Refused, "the command is forbidden: %s", j.verdict.Reason).
			Hint("`foundry policy check -- COMMAND` explains the verdict")
	case j.Level == FullAccess:
		return nil
	case j.verdict.Decision == cmdrule.Prompt:
		if err := j.require(ctx, j.question(approvals.AskCommand, "", j.verdict.Reason)); err != nil {
			return err
		}
	}
	if j.Escalate {
		return j.escalateOnRequest(ctx)
	}
	return nil
}

func (j *execution) attempt(ctx context.Context) (err error) {
	attempt := Attempt{Args: j.Args, Level: j.Level, Allowed: j.lifted, Stdin: j.Stdin}
	output := output{j.newStream(j.Stdout), j.newStream(j.Stderr)}
	attempt.Stdout, attempt.Stderr = output.stdout.head, output.stderr.head
	var watched outputTail
	if j.Level != FullAccess && (j.Capture || j.Approval != Never) {
		attempt.OutputCopy = &watched
	}
	if err := j.auditStart(); err != nil {
		return err
	}
	if j.input != nil {
		var stop func() error
		if attempt.Stdin, stop, err = j.input.open(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	began := time.Now()
	outcome, timedOut, err := j.confine(ctx, attempt)
	j.result = Result{
		ExitCode: outcome.ExitCode, TimedOut: timedOut, OutOfMemory: outcome.OutOfMemory, DurationMS: time.Since(began).Milliseconds(),
		Denials: append([]Denial{}, outcome.Denials...), Level: j.Level, Attempts: j.result.Attempts + 1,
	}
	if err != nil {
		j.result.Attempts = 0 // There is no ending to report.
	}
	if timedOut {
		j.result.ExitCode = ExitTimeout
	} else if outcome.ExitCode != 0 {
		j.result.Denials = append(j.result.Denials, watched.suspects()...)
	}
	return errors.Join(err, output.finish(&j.result), j.auditEnd(err))
}

var errTimedOut = errors.New("the time ran out")

func (j *execution) confine(ctx context.Context, attempt Attempt) (outcome Outcome, timedOut bool, err error) {
	if j.Divert != nil {
		var restore func()
		attempt.Signals, restore = j.Divert()
		defer restore()
	}
	if j.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, j.Timeout, errTimedOut)
		defer cancel()
	}
	outcome, err = j.Executor.Run(ctx, attempt)
	if err == nil || !errors.Is(context.Cause(ctx), errTimedOut) {
		return outcome, false, err
	}
	return outcome, true, withoutTimeout(err)
}

// withoutTimeout keeps what else went wrong, such as a failure to end the command.
func withoutTimeout(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // Only the outermost join is taken apart.
		var rest []error
		for _, one := range joined.Unwrap() {
			rest = append(rest, withoutTimeout(one))
		}
		return errors.Join(rest...)
	}
	if errors.Is(err, errTimedOut) || errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}
