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
// the sandbox is paused from the question on, so that it can't change what they approve.
func (e *execution) runUnconfined(ctx context.Context) error {
	if e.NoUnconfined {
		return fault.New(fault.Refused, "running a command unconfined is forbidden").
			Hint("the setting is approval.unconfined")
	}
	q := e.question(approvals.AskUnconfined, "", "its caller asks for that")
	// This question shows the whole command, so it stands for the rules' question too.
	if e.judgement.Decision == cmdrule.Prompt {
		q.Reason += ", and " + e.judgement.Reason
	}
	if e.Approval == Never {
		return e.require(ctx, q)
	}
	askAndRun := func() error {
		if e.input == nil {
			e.input = newInputReplay(e.Stdin)
		}
		q.Stdin, q.MoreStdin = e.input.preview(ctx)
		// The rest of the environment is the person's own.
		q.Variables = slices.DeleteFunc(slices.Sorted(slices.Values(e.Env)), func(entry string) bool {
			name, value, _ := strings.Cut(entry, "=")
			own, set := os.LookupEnv(name)
			return set && own == value
		})
		if err := e.require(ctx, q); err != nil {
			return err
		}
		return e.attempt(ctx)
	}
	if e.place.whilePaused != nil {
		return e.place.whilePaused(ctx, askAndRun)
	}
	return askAndRun()
}
