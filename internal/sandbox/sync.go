package sandbox

import (
	"context"
	"errors"
	"time"

	"foundry/internal/fault"
	"foundry/worktree"
)

// CodeUncovered is the code of a sandbox that was stopped because its .git changed.
const CodeUncovered fault.Code = "git_file_changed"

// Sync carries commits between the sandbox and the host's worktree.
func (b *Sandbox) Sync(ctx context.Context) (worktree.Standing, error) {
	if b.Damage != nil {
		return worktree.Standing{}, b.Damage
	}
	if err := b.guardCover(ctx); err != nil {
		return worktree.Standing{}, b.explainLoss(err)
	}
	ctx, cancel := b.answerWithin(ctx, scriptTimeout)
	defer cancel()
	standing, err := b.Checkout().Sync(ctx, b.Script)
	return standing, b.explainLoss(err)
}

// SyncOrWarn is Sync for a command that has another job, and shouldn't fail for this one,
// nor wait long for it.
func (b *Sandbox) SyncOrWarn(ctx context.Context) {
	err := b.syncBriefly(ctx)
	if err == nil || ctx.Err() != nil {
		return
	}
	if now, gone := b.manager.read(b.Name); gone == nil && now.ID == b.ID && now.Phase == Ready {
		b.manager.Report.Warn("the host's worktree of %s may be behind: %v", b.Name, err)
	}
}

func (b *Sandbox) syncBriefly(ctx context.Context) error {
	ctx, cancel := b.answerWithin(ctx, checkTimeout)
	defer cancel()
	_, err := b.Sync(ctx)
	return err
}

// guardCover stops a sandbox that may be able to write the host's .git file.
func (b *Sandbox) guardCover(ctx context.Context) error {
	err := b.Checkout().CheckSeal()
	if !errors.Is(err, worktree.ErrUncovered) {
		return err
	}
	engine, unreachable := b.Engine(ctx)
	if unreachable != nil {
		return errors.Join(err, unreachable)
	}
	if unstoppable := engine.Stop(ctx, b.Container(), 0); unstoppable != nil {
		return errors.Join(err, unstoppable)
	}
	return fault.New(CodeUncovered, "%s was stopped: %w", b.Name, err).
		Hint("run no git in %s until `foundry start %s` has put the file back", b.Checkout().Dir(), b.Name)
}

// followCommits syncs for as long as the gateway runs. A look costs a few small
// reads, and works where file events don't, such as on Docker Desktop's shares.
func (b *Sandbox) followCommits(ctx context.Context, log func(error)) {
	const (
		interval     = 750 * time.Millisecond
		afterFault   = 5 * time.Second
		longestPause = 5 * time.Minute
	)
	var stuck worktree.Standing
	var retryAt time.Time
	var pause time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if b.Phase != Ready {
			if now, err := b.manager.read(b.Name); err == nil && now.Damage == nil {
				b = now
			}
			continue
		}
		standing, err := b.Checkout().Standing()
		if err == nil && standing == stuck && time.Now().Before(retryAt) {
			continue
		}
		if err == nil && standing.State == worktree.InSync && b.Checkout().CheckSeal() == nil {
			continue
		}
		after, err := b.Sync(ctx)
		if err != nil && ctx.Err() == nil {
			log(err)
		}
		if err != nil || standing.State == worktree.Pending && after.State != worktree.InSync {
			// A pack that was refused may be large, and will be refused again.
			if pause = min(2*pause, longestPause); standing != stuck || err == nil {
				pause = afterFault
			}
			stuck, retryAt = standing, time.Now().Add(max(pause, afterFault))
		}
	}
}
