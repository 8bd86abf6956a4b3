package run

import (
	"context"
	"io"
	"os"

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
	// Run runs the command to its end. When ctx ends it kills the command's
	// whole tree, and returns an error that is ctx's cause, beside the denials so far.
	// A failure to clean up is joined to that.
	Run(ctx context.Context, attempt Attempt) (Outcome, error)
	// CanAllow reports whether Run can lift the denial and still confine the command.
	CanAllow(denial Denial) bool
	// Allow makes the lifting of a denial last, for ForSandbox or Always.
	// The pipeline also remembers it for the same command in the same folder.
	Allow(ctx context.Context, denial Denial, answer approvals.Answer) error
}

// Attempt is one run of a command.
type Attempt struct {
	Args  []string
	Level Level
	// Allowed are the denials that a person has lifted for this attempt.
	Allowed []Denial
	// The streams are the caller's own, terminals included, unless output is
	// captured or redacted, or input is kept for a retry. Stdin may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// OutputCopy, if not nil, wants a copy of the output, to guess file denials from.
	// Several goroutines may write to it.
	OutputCopy io.Writer
	// Signals are those that foundry gets meanwhile. It may be nil.
	Signals <-chan os.Signal
}

// Outcome is how an attempt ended.
type Outcome struct {
	ExitCode    int
	OutOfMemory bool
	// Denials are the exact ones. The pipeline adds those that it suspects.
	Denials []Denial
}

// DenialKind says what was refused.
type DenialKind string

// The kinds of denial.
const (
	NetworkDenial DenialKind = "network"
	FileDenial    DenialKind = "file"
)

// Denial is something that the confinement refused. Its texts come from the command.
type Denial struct {
	Kind DenialKind `json:"kind"`
	Host string     `json:"host,omitempty"`
	// Path is as the command printed it. It may be relative, or empty.
	Path string `json:"path,omitempty"`
	// Reason is a code: the gateway's, or "read_only" or "no_permission" for a file.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Rule is the host rule that would lift it. It is empty where none can.
	Rule string `json:"rule,omitempty"`
	// Suspected says that it was guessed from the output.
	Suspected bool `json:"suspected"`
}

// The reasons of a file denial.
const (
	ReasonReadOnly     = "read_only"
	ReasonNoPermission = "no_permission"
)

// target is what lifting the denial would open.
func (d Denial) target() string {
	if d.Kind == NetworkDenial {
		return d.Rule
	}
	return d.Path
}
