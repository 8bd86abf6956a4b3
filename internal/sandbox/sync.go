package sandbox

import (
	"context"
	"errors"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/worktree"
)

// CodeGitFileChanged is the code of a sandbox that was stopped because its .git changed.
const CodeGitFileChanged fault.Code = "git_file_changed"

// Sync carries commits between the sandbox and the host's worktree.
func Sync(ctx context.Context, box *record.Sandbox) (worktree.SyncStatus, error) {
	if box.Damage != nil {
		return worktree.SyncStatus{}, box.Damage
	}
	if err := CheckGitFile(ctx, box); err != nil {
		return worktree.SyncStatus{}, box.ExplainLoss(err)
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.CommandTimeout)
	defer cancel()
	inside := OpenGit(box)
	status, err := box.Checkout().Sync(ctx, inside)
	return status, box.ExplainLoss(errors.Join(err, inside.Close()))
}

// SyncOrWarn is Sync for a command that has another job, and shouldn't fail for this one,
// nor wait long for it.
func SyncOrWarn(ctx context.Context, box *record.Sandbox) {
	err := SyncBriefly(ctx, box)
	if err == nil || ctx.Err() != nil {
		return
	}
	if now, gone := box.Host.Read(box.Name); gone == nil && now.ID == box.ID && now.Phase == record.Ready {
		box.Host.Report.Warn("the host's worktree of %s may be behind: %v", box.Name, err)
	}
}

// SyncBriefly is Sync with a short deadline.
func SyncBriefly(ctx context.Context, box *record.Sandbox) error {
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	_, err := Sync(ctx, box)
	return err
}

// CheckGitFile stops a sandbox that may be able to write the host's .git file.
func CheckGitFile(ctx context.Context, box *record.Sandbox) error {
	err := box.Checkout().CheckGitFile()
	if !errors.Is(err, worktree.ErrGitFileChanged) {
		return err
	}
	engine, unreachable := box.Engine(ctx)
	if unreachable != nil {
		return errors.Join(err, unreachable)
	}
	if unstoppable := engine.Stop(ctx, box.Container(), 0); unstoppable != nil {
		return errors.Join(err, unstoppable)
	}
	return fault.New(CodeGitFileChanged, "%s was stopped: %w", box.Name, err).
		Hint("run no git in %s until `foundry start %s` has put the file back", box.Checkout().Dir(), box.Name)
}
