package run

import (
	"context"
	"os"
	"slices"
	"strings"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
)

// runUnconfined is the one way to FullAccess. A person approves each such run, and
// the sandbox stands still from the question on, so that it can't change what they approve.
func (j *execution) runUnconfined(ctx context.Context) error {
	if j.NoUnconfined {
		return fault.New(fault.Refused, "running a command unconfined is forbidden").
			Hint("the setting is approval.unconfined")
	}
	q := j.question(approvals.AskUnconfined, "", "its caller asks for that")
	// This question shows the whole command, so it stands for the rules' question too.
	if j.verdict.Decision == cmdrule.Prompt {
		q.Reason += ", and " + j.verdict.Reason
	}
	if j.Approval == Never {
		return j.require(ctx, q)
	}
	askAndRun := func() error {
		if j.input == nil {
			j.input = newInputReplay(j.Stdin)
		}
		q.Stdin, q.MoreStdin = j.input.preview(ctx)
		// The rest of the environment is the person's own.
		q.Variables = slices.DeleteFunc(slices.Sorted(slices.Values(j.Variables)), func(entry string) bool {
			name, value, _ := strings.Cut(entry, "=")
			own, set := os.LookupEnv(name)
			return set && own == value
		})
		if err := j.require(ctx, q); err != nil {
			return err
		}
		return j.attempt(ctx)
	}
	if j.WhilePaused != nil {
		return j.WhilePaused(ctx, askAndRun)
	}
	return askAndRun()
}
