package sandbox

import (
	"context"
	"errors"
	"strings"
	"time"

	"foundry/internal/gatewayd"
	"foundry/internal/pipeline"
	"foundry/worktree"
)

// Score is one sandbox's row in a comparison. Its JSON is a contract.
type Score struct {
	Name    string `json:"name"`
	Command Job    `json:"command"`
	// Files, Additions and Deletions count committed and uncommitted work alike.
	Files       int             `json:"files"`
	Additions   int             `json:"additions"`
	Deletions   int             `json:"deletions"`
	Commits     int             `json:"commits"`
	Uncommitted bool            `json:"uncommitted"`
	Tokens      int64           `json:"tokens"`
	Risks       []worktree.Risk `json:"risks"`
	Warnings    []string        `json:"warnings"`
	Test        *TestRun        `json:"test,omitempty"`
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

// Score measures the sandbox's work.
func (b *Sandbox) Score(ctx context.Context) (Score, error) {
	score := Score{Name: b.Name}
	review, err := b.Review(ctx, worktree.NoPatch)
	if err != nil {
		return score, err
	}
	score.Files, score.Additions, score.Deletions = len(review.Files), review.Additions, review.Deletions
	score.Uncommitted, score.Risks, score.Warnings = len(review.Uncommitted.Files) > 0, review.Risks, review.Warnings
	commits, unlisted := b.Checkout().Mirror.Log(ctx, review.Base, review.Head)
	activity, uncounted := gatewayd.ReadActivity(ctx, b.Path())
	score.Commits, score.Tokens = len(commits), activity.Usage.Tokens
	score.Command, err = b.Job(ctx)
	return score, errors.Join(err, unlisted, uncounted)
}

// Test runs a command, for no longer than limit if that isn't 0. Its failing is no error.
func (b *Sandbox) Test(ctx context.Context, args []string, limit time.Duration) (*TestRun, error) {
	if err := b.Wake(ctx); err != nil {
		return nil, err
	}
	settings, err := b.CommandConfig(ctx)
	if err != nil {
		return nil, err
	}
	var output tail
	request := pipeline.Request{Args: args, Timeout: limit, Stdout: &output, Stderr: &output}
	result, err := b.runGuarded(ctx, settings, request, b.Run)
	if err != nil {
		return nil, err
	}
	run := &TestRun{
		TimedOut: result.TimedOut, Seconds: float64(result.DurationMS) / 1000,
		Output: strings.ToValidUTF8(string(output.kept), ""),
	}
	if run.TimedOut {
		return run, nil
	}
	run.Passed, run.ExitCode = result.ExitCode == 0, &result.ExitCode
	return run, nil
}
