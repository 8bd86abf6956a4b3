package run

import (
	"context"
	"io"
	"os"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/fault"
	"foundry/internal/progress"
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

// defaultMaxOutput is how much of each captured stream is kept.
const defaultMaxOutput = 10 << 20

// Request is a command, and how its caller wants it run.
type Request struct {
	Args []string
	// Env holds the variables that the caller sets, as NAME=VALUE.
	Env []string
	// JudgeEnv shows the rules and the person `env NAME=VALUE... COMMAND`. It is for a caller who is not the user,
	// since a variable can change what the same words run.
	JudgeEnv bool
	// Dir is where it runs, if not in the usual folder. Answers are remembered by it.
	Dir string
	// Level is WorkspaceWrite if empty.
	Level Level
	// Approval overrides the config's policy. With Never, none of the command's requests waits for a watcher.
	Approval Approval
	// Escalate asks for more access before the first attempt. NoRetry asks for none after it.
	Escalate, NoRetry bool
	// NoUnconfined forbids FullAccess, however it is asked for. So can the config.
	NoUnconfined bool

	// Timeout bounds each attempt. Zero is no limit.
	Timeout time.Duration
	// Capture puts the output in the Result, and not in Stdout and Stderr.
	Capture bool
	// MaxOutput bounds each stream. Zero is 10 MiB if captured, and else no limit.
	MaxOutput      int64
	Redact         bool
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Progress, if set, gets the latest line of output that is captured.
	Progress progress.Reporter

	// TakeSignals, if set, gives each attempt foundry's signals until release.
	TakeSignals func() (signals <-chan os.Signal, release func())
	// TakeTerminal, if set, gives each attempt in a container foundry's terminal until release.
	// Between attempts a question may need it.
	TakeTerminal func(*Command) (release func() error, err error)

	admitOnly, setUp bool
	// followUp is the text for which an agent's command is admitted again.
	followUp string
	// detach takes an admitted command away, to be a job. job is set in its supervisor.
	detach func(context.Context, *execution) error
	job    *jobRun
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
	// The sizes are those of the whole streams. A stream that was cut has its end in the tail.
	StdoutBytes int64  `json:"stdout_bytes"`
	StderrBytes int64  `json:"stderr_bytes"`
	StdoutTail  string `json:"stdout_tail,omitempty"`
	StderrTail  string `json:"stderr_tail,omitempty"`
	// Approval is the policy that it ran under.
	Approval Approval `json:"-"`
	// Stopped says that it has ended because its sandbox did.
	Stopped bool `json:"-"`
}

// RanDespite reports whether the command ran, and err is at most a refusal to try it again.
func (r Result) RanDespite(err error) bool {
	return r.Attempts > 0 && (err == nil || isRefusal(err))
}

func isRefusal(err error) bool {
	return fault.CodeOf(err) == fault.Refused || fault.CodeOf(err) == approvals.CodeAborted
}

// Level says how tightly a command is confined.
type Level string

// The levels, the tightest first.
const (
	ReadOnly       Level = "read-only"
	WorkspaceWrite Level = "workspace-write"
	// FullAccess is no confinement at all. See OnHost.
	FullAccess Level = "danger-full-access"
)

// CodeNoProgram is the code for a command whose program doesn't exist.
const CodeNoProgram fault.Code = "program_not_found"

// Executor runs commands at each Level.
type Executor interface {
	// Run runs the command to its end, and fills in ExitCode, OutOfMemory and the Denials that are certain.
	// When ctx ends it kills the command's whole tree, and returns ctx's cause beside the denials so far.
	// A failure to clean up is joined to that.
	Run(ctx context.Context, attempt Attempt) (Result, error)
	// CanAllow reports whether Run can lift the denial and still confine the command.
	CanAllow(denial Denial) bool
	// Allow lifts a denial for later commands too, after the answer ForSandbox or Always.
	Allow(ctx context.Context, denial Denial, answer approvals.Answer) error
}

// Attempt is one run of a command. Its streams are the caller's own, terminals included, unless output is captured
// or redacted, or input is kept for a retry. Stdin and Signals may be nil.
type Attempt struct {
	Command
	Level Level
	// Allowed are the denials that a person has lifted for this attempt.
	Allowed []Denial
	// OutputCopy, if not nil, wants a copy of the output, to guess file denials from.
	// Several goroutines may write to it.
	OutputCopy io.Writer
}
