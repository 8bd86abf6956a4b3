package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/redact"
)

func (j *execution) question(topic approvals.Topic, target, reason string) approvals.Question {
	q := approvals.Question{Topic: topic, Sandbox: j.Place, Command: j.Args, Folder: j.Folder, Target: target, Reason: reason}
	switch {
	case topic == approvals.AskUnconfined:
		// A confined command can change what the same words run.
		q.Answers = []approvals.Answer{approvals.Once, approvals.Deny, approvals.Abort}
	case topic == approvals.AskWrite, topic == approvals.AskCommand && !j.canSaveRule():
		q.Answers = []approvals.Answer{approvals.Once, approvals.ForSandbox, approvals.Deny, approvals.Abort}
	default:
		q.Answers = []approvals.Answer{approvals.Once, approvals.ForSandbox, approvals.Always, approvals.Deny, approvals.Abort}
	}
	return q
}

func (j *execution) rule() cmdrule.Rule {
	return cmdrule.Rule{Prefix: j.Args, Decision: cmdrule.Allow, Approved: true, OnlyIn: j.Origin}
}

// canSaveRule keeps a key that was typed as an argument out of the config file.
func (j *execution) canSaveRule() bool {
	return j.SaveRule != nil && j.rule().Validate() == nil && !redact.Finds(strings.Join(j.Args, "\n"))
}

// require is consult for a question that the command can't run without.
func (j *execution) require(ctx context.Context, q approvals.Question) error {
	answer, err := j.consult(ctx, q)
	if err == nil && answer == approvals.Deny {
		return fault.New(fault.Refused, "the command was denied")
	}
	return err
}

// consult gets an answer from memory or from a person. Abort is an error.
func (j *execution) consult(ctx context.Context, q approvals.Question) (approvals.Answer, error) {
	if slices.Contains(q.Answers, approvals.ForSandbox) && !j.NoSandbox {
		if known, err := j.remembers(q); known || err != nil {
			return approvals.Once, err
		}
	}
	need := "the command needs approval to " + q.Wish()
	if q.Reason != "" {
		need += " (" + q.Reason + ")"
	}
	if j.Approval == Never {
		return "", fault.New(fault.Refused, "%s, and the approval policy is never", need).Hint("add --approval on-request to be asked")
	}
	answer, err := approvals.Deny, approvals.ErrNobody
	if j.Ask != nil {
		answer, err = j.Ask(ctx, q)
	}
	switch {
	case errors.Is(err, approvals.ErrNobody):
		return "", fault.New(fault.Refused, "%s, and %w", need, err).Hint("run it on a terminal, or keep `foundry approvals --watch` open in another")
	case err != nil:
		return "", err
	case !slices.Contains(q.Answers, answer):
		return "", fmt.Errorf("%q is not one of the answers %v", answer, q.Answers)
	}
	if err := j.auditAnswer(q, answer); err != nil {
		return "", err
	}
	switch {
	case answer == approvals.Abort:
		return "", fault.New(approvals.CodeAborted, "the command was aborted")
	case answer == approvals.Always && q.Topic == approvals.AskCommand:
		err = j.SaveRule(ctx, j.rule())
	case answer == approvals.ForSandbox && !j.NoSandbox:
		err = j.remember(ctx, q)
	}
	return answer, err
}
