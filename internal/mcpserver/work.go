package mcpserver

import (
	"cmp"
	"context"
	"strings"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/review"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/worktree/diff"
)

const (
	defaultTimeout = 10 * time.Minute
	maxTimeout     = 24 * time.Hour
	// A client's model reads all that a tool returns, and a message holds it twice.
	defaultOutput = 64 << 10
	maxOutput     = 512 << 10
)

type execInput struct {
	inSandbox
	Command        []string `json:"command,omitempty" jsonschema:"the program and its arguments; give this or script"`
	Script         string   `json:"script,omitempty" jsonschema:"a line for sh -c; give this or command"`
	Cwd            string   `json:"cwd,omitempty" jsonschema:"a folder of the workspace, from its top"`
	Stdin          string   `json:"stdin,omitempty"`
	ReadOnly       bool     `json:"read_only,omitempty" jsonschema:"let it write only to a /tmp of its own"`
	TimeoutSeconds uint32   `json:"timeout_seconds,omitempty" jsonschema:"600 by default"`

	MaxOutput uint32 `json:"max_output,omitempty" jsonschema:"bytes kept a stream; 65536 by default, at most 524288"`
}

func (in execInput) args() []string {
	if in.Script != "" {
		return []string{"sh", "-c", in.Script}
	}
	return in.Command
}

func (in execInput) describe() (string, []string) { return in.Sandbox, in.args() }

type execOutput struct {
	run.Result
	Refusal string `json:"refusal,omitempty" jsonschema:"why the command was not tried again after a denial"`
}

type diffOutput struct {
	Files     []diff.FileChange `json:"files"`
	Patch     string            `json:"patch" jsonschema:"the committed changes, then the uncommitted ones"`
	Truncated bool              `json:"truncated"`
	Warnings  []string          `json:"warnings,omitempty"`
}

type checkpointInput struct {
	inSandbox
	Label string `json:"label,omitempty" jsonschema:"a short name; a number by default"`
}

type checkpointOutput struct {
	Label string `json:"label" jsonschema:"what the user can give to foundry rewind"`
}

type updateInput struct {
	inSandbox
	Merge bool `json:"merge,omitempty" jsonschema:"make a merge commit, in place of a rebase"`
}

func timeoutOf(seconds uint32) (time.Duration, error) {
	timeout := cmp.Or(time.Duration(seconds)*time.Second, defaultTimeout)
	if timeout > maxTimeout {
		return 0, fault.New(fault.Usage, "timeout_seconds is at most %.0f", maxTimeout.Seconds())
	}
	return timeout, nil
}

func (s *server) exec(ctx context.Context, box *record.Sandbox, in execInput) (out execOutput, err error) {
	timeout, err := timeoutOf(in.TimeoutSeconds)
	switch {
	case err != nil:
		return out, err
	case (in.Script == "") == (len(in.Command) == 0):
		return out, fault.New(fault.Usage, "give either command or script")
	case in.MaxOutput > maxOutput:
		return out, fault.New(fault.Usage, "max_output is at most %d", maxOutput)
	}
	request := run.Request{
		Args: in.args(), Dir: in.Cwd, Approval: s.Approval, NoUnconfined: true, Timeout: timeout,
		Capture: true, MaxOutput: int64(cmp.Or(in.MaxOutput, defaultOutput)), Redact: s.Redact,
	}
	if in.ReadOnly {
		request.Level = run.ReadOnly
	}
	if in.Stdin != "" {
		request.Stdin = strings.NewReader(in.Stdin)
	}
	runner := run.Runner{Ask: approvals.Queue{Host: box.Host}.Ask}
	if out.Result, err = runner.Run(ctx, box, request); out.RanDespite(err) && err != nil {
		out.Refusal, err = err.Error(), nil
	}
	return out, err
}

func (s *server) diff(ctx context.Context, box *record.Sandbox, _ inSandbox) (diffOutput, error) {
	review, err := review.Diff(ctx, box, diff.TextPatch)
	if err != nil {
		return diffOutput{}, err
	}
	out := diffOutput{Files: append([]diff.FileChange{}, review.Files...), Warnings: review.Warnings}
	out.Patch = review.Committed.Patch + review.Uncommitted.Patch
	if len(out.Patch) > maxOutput {
		out.Patch, out.Truncated = out.Patch[:strings.LastIndexByte(out.Patch[:maxOutput], '\n')+1], true
	}
	out.Patch, err = s.redacted(box, out.Patch)
	return out, err
}

func (s *server) checkpoint(ctx context.Context, box *record.Sandbox, in checkpointInput) (checkpointOutput, error) {
	taken, err := sandbox.TakeCheckpoint(ctx, box, in.Label)
	return checkpointOutput{taken.Label}, err
}

func (s *server) update(ctx context.Context, box *record.Sandbox, in updateInput) (review.UpdateResult, error) {
	result, err := review.Update(ctx, box, review.UpdateOptions{Merge: in.Merge})
	for i := 0; err == nil && i < len(result.Warnings); i++ {
		result.Warnings[i], err = s.redacted(box, result.Warnings[i])
	}
	return result, err
}
