package merge

import (
	"context"
	"errors"
	"path/filepath"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// A dry run is the merge itself up to its plan, so that the two can't disagree.

// divertObjects has the user's git write its objects to a folder that goes with the dry run.
func (m *merger) divertObjects(ctx context.Context) error {
	common, err := worktree.CommonDir(ctx, m.user)
	if err != nil {
		return err
	}
	if m.scratch, err = safefs.TempDir("foundry-merge-"); err != nil {
		return err
	}
	m.user = m.user.WithObjects(m.scratch)
	return git.Borrow(m.scratch, filepath.Join(common, "objects"))
}

// foresee fills in the result of a dry run. refusal is why there is no plan.
func (m *merger) foresee(plan *mergePlan, refusal error) error {
	m.result.Commit = m.head
	switch {
	case len(m.result.Conflicts) > 0:
		conflicts := fault.New(CodeConflict, "the merge would have conflicts in %s",
			safefs.AbridgeList(m.result.Conflicts))
		if refusal != nil {
			return errors.Join(refusal, conflicts)
		}
		m.result.Result = Conflicted
		return conflicts.Hint("merge and resolve them here, or have the agent resolve them in %s", m.name)
	case refusal != nil:
	case plan.Commit == m.head:
		m.result.Result = UpToDate
	default:
		m.result.Result = m.kind()
	}
	return refusal
}
