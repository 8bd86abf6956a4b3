package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"foundry/internal/backend"
	"foundry/internal/gatewayd"
	"foundry/internal/githttp"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/worktree"
)

// ServeGateway is the life of the named sandbox's gateway process.
func ServeGateway(ctx context.Context, host *record.Host, name string) error {
	box, err := host.Read(name)
	if err != nil {
		return err
	}
	if box.Damage != nil {
		return box.Damage
	}
	return gatewayd.Main(ctx, gatewayd.Hooks{
		Connect: func(ctx context.Context) (io.ReadWriteCloser, error) { return startRelay(ctx, box) },
		Git:     githttp.New(name, &servedGit{box: box}),
		Tasks: []func(context.Context) error{func(ctx context.Context) error { return watchWork(ctx, box) }, func(ctx context.Context) error {
			followCommits(ctx, box, func(err error) { logInGateway(box, fmt.Errorf("sync: %w", err)) })
			return nil
		}},
	})
}

func logInGateway(box *record.Sandbox, err error) { fmt.Fprintln(os.Stderr, err) }

func startRelay(ctx context.Context, box *record.Sandbox) (io.ReadWriteCloser, error) {
	stream, err := sandbox.Connect(ctx, box, sandbox.RelayTarget())
	if errors.Is(err, backend.ErrNotRunning) {
		return nil, gatewayd.ErrStopped
	}
	return stream, err
}

// followCommits syncs for as long as the gateway runs. A look costs a few small
// reads, and works where file events don't, such as on Docker Desktop's shares.
func followCommits(ctx context.Context, box *record.Sandbox, log func(error)) {
	const (
		interval     = 750 * time.Millisecond
		afterFault   = 5 * time.Second
		longestPause = 5 * time.Minute
	)
	var stuck worktree.SyncStatus
	var retryAt time.Time
	var pause time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if box.Phase != record.Ready {
			if now, err := box.Host.Read(box.Name); err == nil && now.Damage == nil {
				box = now
			}
			continue
		}
		standing, err := box.Checkout().SyncStatus()
		if err == nil && standing == stuck && time.Now().Before(retryAt) {
			continue
		}
		if err == nil && standing.State == worktree.InSync && box.Checkout().CheckGitFile() == nil {
			continue
		}
		after, err := sandbox.Sync(ctx, box)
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

// watchWork keeps the note fresh, and takes the automatic checkpoints, for as
// long as the gateway runs. It looks less often the longer nothing changes and
// the more a look costs.
func watchWork(ctx context.Context, box *record.Sandbox) error {
	const (
		tick         = 2 * time.Second
		longestPause = 16 * time.Second
		// The pause after a look is at least this many times as long as the look.
		thriftBusy, thriftIdle = 30, 500
	)
	settings, err := box.Host.UserConfig()
	if err != nil {
		return err
	}
	saver := autosaver{settings: settings.Checkpoints, last: time.Now()}
	var note status.WorkNote
	var next time.Time
	for pause := tick; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tick):
		}
		began := time.Now()
		if began.Before(next) && !box.LastUsed().After(note.At) {
			continue
		}
		box, err := box.Host.Read(box.Name)
		if err != nil || box.Damage != nil || box.Phase != record.Ready {
			continue
		}
		before := note.Fingerprint
		note, err = status.LookAtWork(ctx, box, false)
		if note.Fingerprint == before || err != nil {
			pause = min(2*pause, longestPause)
			next = began.Add(max(pause, min(thriftIdle*time.Since(began), 5*time.Minute)))
		} else {
			pause, next = tick, began.Add(min(thriftBusy*time.Since(began), time.Minute))
		}
		if err == nil {
			err = saver.consider(ctx, box, note)
		}
		if err != nil && ctx.Err() == nil {
			logInGateway(box, fmt.Errorf("watch the work: %w", err))
		}
	}
}
