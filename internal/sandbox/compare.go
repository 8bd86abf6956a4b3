package sandbox

import (
	"context"
	"errors"
	"strings"
	"time"

	"foundry/compose"
	"foundry/internal/gatewayd"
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
	errLate := errors.New("the test took too long")
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errLate)
		defer cancel()
	}
	var output tail
	began := time.Now()
	code, err := b.Exec(ctx, Run{Args: args, Streams: compose.Streams{Stdout: &output, Stderr: &output}})
	run := &TestRun{Seconds: time.Since(began).Round(time.Millisecond).Seconds(), Output: strings.ToValidUTF8(string(output.kept), "")}
	if run.TimedOut = err != nil && errors.Is(context.Cause(ctx), errLate); run.TimedOut {
		return run, nil
	} else if err != nil {
		return nil, err
	}
	run.Passed, run.ExitCode = code == 0, &code
	return run, nil
}
