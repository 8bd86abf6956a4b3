// Package watch holds the jobs of a sandbox's gateway process beside the network: it serves git, signs, fetches
// agents, follows commits, takes the automatic checkpoints, and sends notices. It may never wait for a person.
// It is not an API.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"foundry/internal/backend"
	"foundry/internal/gatewayd"
	"foundry/internal/githttp"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/timing"
	"foundry/worktree"
	"foundry/worktree/push"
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
	programs, git := newProgramServer(ctx, fetchFor(box)), &servedGit{box: box}
	return gatewayd.Main(ctx, gatewayd.Hooks{
		Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
			stream, err := sandbox.Connect(ctx, box, sandbox.RelayTarget(box))
			if errors.Is(err, backend.ErrNotRunning) {
				return nil, gatewayd.ErrStopped
			}
			return stream, err
		},
		Git: githttp.New(name, git), Programs: programs, Sign: signHook(box),
		Unattended: unattendedHook(box), Remote: remoteHook(git),
		Tasks: []func(context.Context) error{
			func(ctx context.Context) error { return watchWork(ctx, box) },
			func(ctx context.Context) error { followCommits(ctx, box); return nil },
			func(ctx context.Context) error { return sendNotices(ctx, box) },
			programs.endWith,
		},
	})
}

// unattendedHook spares a request only while a command under --approval never runs, and then unless the guest knows it
// to be another program's.
func unattendedHook(box *record.Sandbox) func(context.Context, uint16) bool {
	var looking sync.Mutex
	return func(ctx context.Context, from uint16) bool {
		// Two looks at a lock would see each other.
		looking.Lock()
		unattended, err := box.IsUnattended()
		looking.Unlock()
		logFailure(ctx, "look for a command under --approval never", err)
		if !unattended || from == 0 {
			return unattended
		}
		limited, cancel := context.WithTimeout(ctx, record.CheckTimeout)
		defer cancel()
		client := sandbox.Guest(box)
		attended, err := client.Attended(limited, from)
		logFailure(ctx, "ask whose request that is", errors.Join(err, client.Close()))
		return !attended
	}
}

// logFailure writes to the gateway's log, unless the gateway is ending.
func logFailure(ctx context.Context, doing string, err error) {
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", doing, err)
	}
}

// followCommits syncs for as long as the gateway runs. A look costs a few small
// reads, and works where file events don't, such as on Docker Desktop's shares.
func followCommits(ctx context.Context, box *record.Sandbox) {
	const (
		interval     = 750 * time.Millisecond
		afterFailure = 5 * time.Second
		longestPause = 5 * time.Minute
	)
	var stuck worktree.SyncStatus
	var retryAt time.Time
	var pause time.Duration
	var refs looker
	for timing.Sleep(ctx, interval) == nil {
		if box.Phase != record.Ready {
			if now, err := box.Host.Read(box.Name); err == nil && now.Damage == nil {
				box = now
			}
			continue
		}
		if !refs.look(ctx, box) {
			continue
		}
		before, err := box.Checkout().SyncStatus()
		if err == nil && before == stuck && time.Now().Before(retryAt) {
			continue
		}
		if err == nil && before.State == worktree.InSync && box.Checkout().CheckGitFile() == nil {
			continue
		}
		after, err := sandbox.Sync(ctx, box)
		logFailure(ctx, "sync", err)
		if err != nil || before.State == worktree.Pending && after.State != worktree.InSync {
			// A pack that was refused may be large, and will be refused again.
			if pause = min(2*pause, longestPause); before != stuck || err == nil {
				pause = afterFailure
			}
			stuck, retryAt = before, time.Now().Add(max(pause, afterFailure))
		}
	}
}

// servedGit is a sandbox as its gateway's git server sees it.
type servedGit struct {
	mu  sync.Mutex
	box *record.Sandbox
}

// current rereads the record until it is whole: the gateway starts before the submodules are known.
func (s *servedGit) current() *record.Sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.box.Phase == record.Creating {
		if now, err := s.box.Host.Read(s.box.Name); err == nil && now.Damage == nil && now.ID == s.box.ID {
			s.box = now
		}
	}
	return s.box
}

func (s *servedGit) AllowedRepos() worktree.AllowedRepos { return record.AllowedRepos(s.current()) }

func (s *servedGit) Pusher(source worktree.Source) push.Pusher {
	return record.Pusher(s.current(), source)
}

func (s *servedGit) Remote(source worktree.Source) *push.Remote {
	box := s.current()
	return push.NewRemote(box.Checkout(), source, record.GitTransfer(box))
}
