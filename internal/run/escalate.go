package run

import (
	"context"
	"slices"

	"foundry/internal/approvals"
	"foundry/internal/fault"
)

// maxOffers bounds the questions that one command can cause.
const maxOffers = 5

// escalate offers the narrowest thing that would lift the denials, and reports
// whether it was granted. Whoever denies that is not asked for something wider.
// It never offers FullAccess, since any command can print what looks like a denial.
func (j *execution) escalate(ctx context.Context, denials []Denial) (bool, error) {
	if narrow := j.liftable(denials); len(narrow) > 0 {
		return j.offerEach(ctx, narrow)
	}
	// A host that no rule can allow was denied on purpose.
	if at := slices.IndexFunc(denials, func(d Denial) bool { return d.Kind == FileDenial }); at >= 0 && j.Level == ReadOnly {
		return j.offerWriting(ctx, "it seems to have been refused a file: "+denials[at].Message)
	}
	return false, nil
}

// escalateOnRequest offers what the same command was last refused, or else the
// next level. If that is FullAccess, it leaves the question to runUnconfined.
func (j *execution) escalateOnRequest(ctx context.Context) error {
	denials, err := j.lastDenials()
	if err != nil {
		return err
	}
	var granted bool
	switch narrow := j.liftable(denials); {
	case len(narrow) > 0:
		granted, err = j.offerEach(ctx, narrow)
	case j.Level == ReadOnly:
		granted, err = j.offerWriting(ctx, "its caller asks for that")
	default:
		j.Level = FullAccess
		return nil
	}
	if err == nil && !granted {
		return fault.New(fault.Refused, "the escalation was denied")
	}
	return err
}

func (j *execution) liftable(denials []Denial) []Denial {
	var narrow []Denial
	for _, denial := range denials {
		same := func(other Denial) bool { return other.Kind == denial.Kind && other.target() == denial.target() }
		if denial.target() != "" && j.Executor.CanAllow(denial) && !slices.ContainsFunc(narrow, same) && !slices.ContainsFunc(j.lifted, same) {
			narrow = append(narrow, denial)
		}
	}
	return narrow[:min(len(narrow), maxOffers)]
}

func (j *execution) offerEach(ctx context.Context, denials []Denial) (granted bool, err error) {
	for _, denial := range denials {
		q := j.question(approvals.AskHost, denial.Rule, "the gateway refused it")
		if denial.Kind == FileDenial {
			q = j.question(approvals.AskPath, denial.Path, "it seems to have been refused: "+denial.Message)
		}
		answer, err := j.consult(ctx, q)
		if err == nil && (answer == approvals.ForSandbox || answer == approvals.Always) {
			err = j.Executor.Allow(ctx, denial, answer)
		}
		if err != nil {
			return false, err
		}
		if answer != approvals.Deny {
			j.lifted, granted = append(j.lifted, denial), true
		}
	}
	return granted, nil
}

func (j *execution) offerWriting(ctx context.Context, reason string) (bool, error) {
	answer, err := j.consult(ctx, j.question(approvals.AskWrite, "", reason))
	if err != nil || answer == approvals.Deny {
		return false, err
	}
	j.Level = WorkspaceWrite
	return true, nil
}
