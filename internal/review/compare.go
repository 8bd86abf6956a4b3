package review

import (
	"context"
	"errors"
	"strings"
	"time"

	"foundry/internal/capture"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/worktree/diff"
)

// Score is one sandbox's row in a comparison. Its JSON is a contract.
type Score struct {
	Name    string            `json:"name"`
	Command run.SessionStatus `json:"command"`
	// Files, Additions and Deletions count committed and uncommitted work alike.
	Files       int         `json:"files"`
	Additions   int         `json:"additions"`
	Deletions   int         `json:"deletions"`
	Commits     int         `json:"commits"`
	Uncommitted bool        `json:"uncommitted"`
	Tokens      int64       `json:"tokens"`
	Risks       []diff.Risk `json:"risks"`
	Warnings    []string    `json:"warnings"`
	Test        *TestRun    `json:"test,omitempty"`
}

// TestRun is how a test went in one sandbox.
type TestRun struct {
	Passed   bool    `json:"passed"`
	ExitCode *int    `json:"exit_code"`
	TimedOut bool    `json:"timed_out"`
	Seconds  float64 `json:"seconds"`
	// Output is the end of what it printed.
	Output string `json:"output"`
}

// Measure measures the sandbox's work.
func Measure(ctx context.Context, box *record.Sandbox) (Score, error) {
	score := Score{Name: box.Name}
	own, err := readOwnWork(ctx, box, true)
	if err != nil {
		return score, err
	}
	review, err := own.diff(ctx, box, diff.NoPatch, nil)
	if err != nil {
		return score, err
	}
	score.Files, score.Additions, score.Deletions = len(review.Files), review.Additions, review.Deletions
	score.Uncommitted, score.Risks, score.Warnings = len(review.Uncommitted.Files) > 0, review.Risks, review.Warnings
	activity, uncounted := gatewayd.ReadActivity(ctx, box.Path())
	score.Commits, score.Tokens = own.Ahead, activity.Usage.Tokens
	score.Command, err = run.ReadSession(ctx, box)
	return score, errors.Join(err, uncounted)
}

// Test runs a command, for no longer than limit if that isn't 0. Its failing is no error.
func Test(
	ctx context.Context, runner run.Runner, box *record.Sandbox, args []string, limit time.Duration,
) (*TestRun, error) {
	var output capture.Tail
	request := run.Request{Args: args, Timeout: limit, Stdout: &output, Stderr: &output, NoRetry: true}
	result, err := runner.Run(ctx, box, request)
	if err != nil {
		return nil, err
	}
	test := &TestRun{
		TimedOut: result.TimedOut, Seconds: float64(result.DurationMS) / 1000,
		Output: strings.ToValidUTF8(string(output.Kept), ""),
	}
	if !test.TimedOut {
		test.Passed, test.ExitCode = result.ExitCode == 0, &result.ExitCode
	}
	return test, nil
}
