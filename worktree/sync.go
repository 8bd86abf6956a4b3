package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// Sync carries commits to whichever side lacks them. It changes refs and indexes, and never a file of the worktree.
// With volumes, only the host follows, and the caller has had a Look.
func (c Checkout) Sync(ctx context.Context, guest git.Guest) (s SyncStatus, err error) {
	if s, err = c.SyncStatus(); err != nil || s.State != Pending {
		return s, err
	}
	err = state.WithLock(ctx, c.Mirror.Home.Lock("sync", c.Name), nil, func() (err error) {
		if s, err = c.SyncStatus(); err != nil || s.State != Pending {
			return err
		}
		if err := c.Refs().ClearLocks(); err != nil {
			return err
		}
		return syncer{c, SandboxGit(guest), &s}.run(ctx)
	})
	return s, err
}

// Tip returns the commit that holds the sandbox's committed work, given the status that a sync has just returned,
// and makes sure that work.git has it.
func (c Checkout) Tip(ctx context.Context, guest git.Guest, s SyncStatus) (string, error) {
	if c.hostHasTip(s) {
		return cmp.Or(s.Host, s.synced), nil
	}
	return s.Sandbox, syncer{c, SandboxGit(guest), &s}.receive(ctx)
}

// syncer is one sync. It keeps the status up to date as it goes.
type syncer struct {
	checkout Checkout
	inside   git.Repo
	status   *SyncStatus
}

func (y syncer) run(ctx context.Context) error {
	s, refs, work := y.status, y.checkout.Refs(), y.checkout.Mirror.Work()
	if s.Sandbox != s.synced && s.Sandbox != s.Host {
		if err := y.receive(ctx); err != nil {
			return fmt.Errorf("copy the sandbox's commits to the host: %w", err)
		}
	}
	sandboxAhead, err := work.IsAncestor(ctx, s.Host, s.Sandbox)
	hostAhead := false
	if err == nil && !sandboxAhead {
		hostAhead, err = work.IsAncestor(ctx, s.Sandbox, s.Host)
	}
	if err != nil {
		return err
	}
	var updates []git.RefUpdate
	switch {
	case s.Sandbox == s.Host:
	case y.checkout.InVolumes(), s.Host == s.synced, s.Sandbox != s.synced && sandboxAhead:
		if err := y.follow(ctx); err != nil {
			return y.waitFor("the host's index", err)
		}
		if updates = append(updates, refs.MoveBranch(s.Host, s.Sandbox)); !sandboxAhead {
			updates = append(updates, refs.Hold(s.Host))
		}
		s.Host = s.Sandbox
	case s.Sandbox == s.synced, hostAhead:
		if err := y.send(ctx); err != nil {
			return y.waitFor("the sandbox's index", err)
		}
		if !hostAhead {
			updates = append(updates, refs.Hold(s.Sandbox))
		}
		s.Sandbox = s.Host
	default:
		ref := refs.own + divergedRef
		s.State = Diverged
		s.Reason = "the host and the sandbox have each made commits; the host has the sandbox's as " + ref
		return refs.Update(ctx, git.RefUpdate{Name: ref, To: s.Sandbox})
	}
	if err = refs.Update(ctx, append(updates, refs.SetSynced(s.Host))...); err == nil {
		s.State = InSync
	}
	return err
}

// follow moves the host's index, if it has one, to the sandbox's commit.
func (y syncer) follow(ctx context.Context) error {
	if y.checkout.InVolumes() {
		return nil
	}
	return y.checkout.HostIndex().follow(ctx, y.status.Host, y.status.Sandbox)
}

// waitFor notes an index that can't take the other side's change: it is locked, or has staged another version of the
// same file.
func (y syncer) waitFor(index string, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	y.status.State, y.status.Reason = Waiting, fmt.Sprintf("%s can't follow yet: %v", index, err)
	return nil
}

// send copies the host's commit into the sandbox, and moves its index and HEAD. The index goes first: if HEAD then
// fails to move, the next sync applies the same change to the index again, which is harmless.
func (y syncer) send(ctx context.Context) error {
	ctx, cancel := git.WithGuestTimeout(ctx)
	defer cancel()
	from, to := y.status.Sandbox, y.status.Host
	if err := SendCommit(ctx, y.checkout.Mirror, y.inside, Wanted{to, []string{from}}, "--local"); err != nil {
		return err
	}
	if head, err := y.inside.Output(ctx, "rev-parse", "HEAD"); err != nil || head != from {
		return cmp.Or(err, errors.New("its HEAD has just moved"))
	}
	if err := y.inside.Run(ctx, "read-tree", "-m", "-i", from, to); err != nil {
		return err
	}
	return y.inside.Run(ctx, "update-ref", "-m", "foundry: commit made on the host", "HEAD", to, from)
}

// SendCommit gives a sandbox's git a pack of a commit of work.git, which is made with further options.
func SendCommit(ctx context.Context, from *Mirror, inside git.Repo, wanted Wanted, options ...string) error {
	return from.Work().Read(ctx, wanted.revisions(), func(pack io.Reader) error {
		return inside.Pipe(ctx, pack, nil, "index-pack", "--stdin")
	}, append([]string{"pack-objects", "--revs", "--stdout", "--quiet"}, options...)...)
}

// receive copies the sandbox's commit into work.git, by way of a quarantine.
func (y syncer) receive(ctx context.Context) error {
	c, commit := y.checkout, y.status.Sandbox
	refs, wanted := c.Refs(), Wanted{ID: commit, Known: []string{y.status.synced}}
	return withIncoming(ctx, c, func(dir string) error {
		if last, err := refs.read(refs.own + receivedRef); err != nil || last == commit {
			return err
		}
		quarantine, err := NewQuarantine(c.Mirror, dir)
		if err != nil {
			return err
		}
		// --local leaves out what the sandbox borrows, which the host has too.
		err = wanted.Pack(ctx, y.inside.WithConfig(git.StreamBigFiles), func(pack io.Reader) error {
			return IndexPack(ctx, quarantine.Repo, pack)
		}, "--local", "--delta-base-offset")
		if err != nil {
			return err
		}
		if id, err := quarantine.Repo.Commit(ctx, commit); err != nil || id != commit {
			return cmp.Or(err, errors.New("its HEAD is not a commit"))
		}
		if err := quarantine.Check(ctx, wanted); err != nil {
			return err
		}
		return receivedPacks{c.Mirror}.add(ctx, dir, git.RefUpdate{Name: refs.own + receivedRef, To: commit})
	})
}

// withIncoming gives use the path for the quarantine of a sandbox's commits, and removes what is there afterwards.
func withIncoming(ctx context.Context, c Checkout, use func(dir string) error) error {
	dir := filepath.Join(c.Mirror.WorkObjects(), "incoming-"+c.ID)
	return state.WithLock(ctx, c.Mirror.Home.Lock("receive", c.ID), nil, func() error {
		return safefs.WithScratch(dir, func() error { return use(dir) })
	})
}
