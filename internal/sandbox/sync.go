package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"foundry/compose"
	"foundry/internal/fault"
	"foundry/worktree"
)

// scriptTimeout bounds foundry's own scripts, which a sandbox could make hang.
const scriptTimeout = 2 * time.Minute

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
	ctx, cancel := context.WithTimeoutCause(ctx, scriptTimeout, fmt.Errorf("git in the sandbox gave no answer within %s", scriptTimeout))
	defer cancel()
	standing, err := b.Checkout().Sync(ctx, b.Script)
	return standing, b.explainLoss(err)
}

// SyncOrWarn is Sync for a command that has another job, and shouldn't fail for this one.
func (b *Sandbox) SyncOrWarn(ctx context.Context) {
	_, err := b.Sync(ctx)
	if err == nil || ctx.Err() != nil {
		return
	}
	if now, gone := b.manager.read(b.Name); gone == nil && now.ID == b.ID && now.Phase == Ready {
		b.manager.Report.Warn("the host's worktree of %s may be behind: %v", b.Name, err)
	}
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

// Script runs one of foundry's own shell scripts on the sandbox's files: in its
// container, or if that isn't running, in a passing one with no network.
func (b *Sandbox) Script(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	stderr := &Capture{Limit: 4 << 10}
	streams := compose.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr}
	argv := append([]string{"sh", "-c", script, "sh"}, args...)
	code := 0
	process, err := engine.Exec(ctx, b.Container(), compose.Command{Args: argv}, stdin != nil)
	if err == nil {
		code, err = process.Wait(ctx, streams)
	} else if compose.IsNotRunning(err) {
		code, err = b.runAside(ctx, argv, streams)
	}
	if err == nil && code != 0 {
		return &ScriptError{Code: code, Stderr: string(bytes.TrimSpace(stderr.Bytes()))}
	}
	return err
}

// ScriptError is a script that ran and failed. Its text is the sandbox's.
type ScriptError struct {
	Code   int
	Stderr string
}

func (e *ScriptError) Error() string {
	return fmt.Sprintf("exit code %d in the sandbox: %s", e.Code, e.Stderr)
}

func (b *Sandbox) runAside(ctx context.Context, argv []string, streams compose.Streams) (int, error) {
	engine, err := b.verifiedEngine(ctx)
	if err != nil {
		return 0, err
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return 0, err
	}
	// Docker would mount the cover wherever a changed .git leads.
	if err := b.Checkout().CheckSeal(); err != nil {
		return 0, err
	}
	service := b.workspaceService("aside", b.Settings.ImageID, facts)
	service.Entrypoint, service.Command = argv[:1], argv[1:]
	service.Environment = map[string]*string{"HOME": new("/tmp")}
	return engine.RunOnce(ctx, service, streams)
}

// followCommits syncs for as long as the gateway runs. A look costs a few small
// reads, and works where file events don't, such as on Docker Desktop's shares.
func (b *Sandbox) followCommits(ctx context.Context, log func(error)) {
	const (
		interval   = 750 * time.Millisecond
		afterFault = 5 * time.Second
	)
	var stuck worktree.Standing
	var retryAt time.Time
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
			stuck, retryAt = standing, time.Now().Add(afterFault)
		}
	}
}
