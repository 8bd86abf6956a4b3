package run

import (
	"context"
	"io"

	"foundry/internal/approvals"
	"foundry/internal/fault"
)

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
