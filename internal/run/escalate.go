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

// maxOffers bounds the questions that one command can cause.
const maxOffers = 5

// escalate offers the narrowest thing that would lift the denials, and reports
// whether it was granted. Whoever denies that is not asked for something wider.
// It never offers FullAccess, since any command can print what looks like a denial.
func (e *execution) escalate(ctx context.Context, denials []Denial) (bool, error) {
	if narrow := e.allowable(denials); len(narrow) > 0 {
		return e.offerEach(ctx, narrow)
	}
	// A host that no rule can allow was denied on purpose.
	at := slices.IndexFunc(denials, func(d Denial) bool { return d.Kind == FileDenial })
	if at >= 0 && e.Level == ReadOnly {
		return e.offerWriting(ctx, "it seems to have been refused a file: "+denials[at].Message)
	}
	return false, nil
}

// escalateOnRequest offers what the same command was last refused, or else the
// next level. If that is FullAccess, it leaves the question to runUnconfined.
func (e *execution) escalateOnRequest(ctx context.Context) error {
	denials, err := e.answers.lastDenials()
	if err != nil {
		return err
	}
	var granted bool
	switch narrow := e.allowable(denials); {
	case len(narrow) > 0:
		granted, err = e.offerEach(ctx, narrow)
	case e.Level == ReadOnly:
		granted, err = e.offerWriting(ctx, "its caller asks for that")
	default:
		e.Level = FullAccess
		return nil
	}
	if err == nil && !granted {
		return fault.New(fault.Refused, "the escalation was denied").By(fault.ByPerson)
	}
	return err
}

// allowable picks the denials that are worth a question.
func (e *execution) allowable(denials []Denial) []Denial {
	var narrow []Denial
	for _, denial := range denials {
		same := func(other Denial) bool { return other.Kind == denial.Kind && other.target() == denial.target() }
		known := slices.ContainsFunc(narrow, same) || slices.ContainsFunc(e.allowed, same)
		if !known && denial.target() != "" && e.place.Executor.CanAllow(denial) {
			narrow = append(narrow, denial)
		}
	}
	return narrow[:min(len(narrow), maxOffers)]
}

func (e *execution) offerEach(ctx context.Context, denials []Denial) (granted bool, err error) {
	for _, denial := range denials {
		q := e.question(approvals.AskHost, denial.Rule, "the gateway refused it")
		if denial.Kind == FileDenial {
			q = e.question(approvals.AskPath, denial.Path, "it seems to have been refused: "+denial.Message)
		}
		answer, err := e.decide(ctx, q)
		if err == nil && (answer == approvals.ForSandbox || answer == approvals.Always) {
			err = e.place.Executor.Allow(ctx, denial, answer)
		}
		if err != nil {
			return false, err
		}
		if answer != approvals.Deny {
			e.allowed, granted = append(e.allowed, denial), true
		}
	}
	return granted, nil
}

func (e *execution) offerWriting(ctx context.Context, reason string) (bool, error) {
	answer, err := e.decide(ctx, e.question(approvals.AskWrite, "", reason))
	if err != nil || answer == approvals.Deny {
		return false, err
	}
	e.Level = WorkspaceWrite
	return true, nil
}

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
