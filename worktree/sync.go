package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"foundry/internal/safefs"
	"foundry/state"
)

// Guest runs a shell script where the sandbox's git may be opened: in a container.
type Guest func(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error

// SyncState says how the host's branch stands to the sandbox's HEAD.
type SyncState string

// The states of a sync.
const (
	InSync   SyncState = "in_sync"
	Pending  SyncState = "pending"  // one side has moved, and the other has yet to follow
	Waiting  SyncState = "waiting"  // it can't follow for now
	Diverged SyncState = "diverged" // both have moved, and both are kept
)

// Standing is the two sides' commits and what that amounts to.
type Standing struct {
	State  SyncState `json:"state"`
	Reason string    `json:"reason,omitempty"`
	// Branch is the branch that the sandbox is on now; empty when detached.
	Branch  string `json:"branch"`
	Sandbox string `json:"sandbox_commit"`
	Host    string `json:"host_commit"`

	synced string
}

// The refs that a sandbox has in work.git, below refs/foundry/<id>/.
const (
	syncedRef   = "synced"    // the last commit on which both sides agreed
	sandboxRef  = "sandbox"   // the sandbox's commit while the two have diverged
	receivedRef = "received"  // the last commit that the sandbox sent
	replacedRef = "replaced/" // tips that an amend, rebase or switch left behind
)

// Standing compares the two sides. It reads a few small files, and runs nothing.
func (c Checkout) Standing() (s Standing, err error) {
	if s.Host, err = c.hostTip(); err != nil {
		return s, err
	}
	if s.synced, err = c.workRef(c.ownRef(syncedRef)); err != nil {
		return s, err
	}
	err = safefs.In(c.PrivateDir(), func(private *safefs.Root) error {
		at, err := readHead(private)
		s.Branch, s.Sandbox = at.branch, at.commit
		switch operation := underWay(private); {
		case err != nil:
			s.Reason = "the sandbox's git directory can't be read: " + err.Error()
		case operation != "":
			s.Reason = "a " + operation + " is under way in the sandbox"
		case at.commit == "":
			s.Reason = "the sandbox is on a branch with no commits"
		}
		return nil
	})
	if s.Reason == "" && c.Mirror.home.HasIntent(RewindIntent, c.Name) {
		s.Reason = "a rewind has not finished"
	}
	if err == nil && s.Reason == "" {
		s.Reason, err = c.hostObstacle(s)
	}
	switch {
	case s.Reason != "":
		s.State = Waiting
	case s.Sandbox == s.synced && s.Host == s.synced:
		s.State = InSync
	default:
		s.State = Pending
	}
	return s, err
}

func (c Checkout) hostObstacle(s Standing) (reason string, err error) {
	err = safefs.In(c.AdminDir(), func(admin *safefs.Root) error {
		at, err := admin.ReadFile("HEAD", largestRefFile)
		if operation := underWay(admin); operation != "" {
			reason = "a " + operation + " is under way in the host's worktree"
		} else if s.Host == "" || string(at) != "ref: "+c.hostRef()+"\n" {
			reason = "the host's worktree is not on the branch " + c.HostBranch()
		}
		return err
	})
	return reason, err
}

// Sync carries commits to whichever side lacks them. It changes refs and
// indexes, and never a file of the worktree.
func (c Checkout) Sync(ctx context.Context, guest Guest) (s Standing, err error) {
	if s, err = c.Standing(); err != nil || s.State != Pending {
		return s, err
	}
	lock, err := state.Acquire(ctx, c.Mirror.home.Lock("sync", c.Name), nil)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if s, err = c.Standing(); err != nil || s.State != Pending {
		return s, err
	}
	if err := removeRefLocks(filepath.Join(c.Mirror.WorkDir(), c.ownRef(""))); err != nil {
		return s, err
	}
	if err := removeIfStale(filepath.Join(c.Mirror.WorkDir(), c.hostRef()+".lock")); err != nil {
		return s, err
	}
	return c.reconcile(ctx, guest, s)
}

func (c Checkout) reconcile(ctx context.Context, guest Guest, s Standing) (Standing, error) {
	if s.Sandbox != s.synced && s.Sandbox != s.Host {
		if err := c.receive(ctx, guest, s); err != nil {
			return s, fmt.Errorf("copy the sandbox's commits to the host: %w", err)
		}
	}
	sandboxAhead, err := c.isAncestor(ctx, s.Host, s.Sandbox)
	if err != nil {
		return s, err
	}
	hostAhead := false
	if !sandboxAhead {
		if hostAhead, err = c.isAncestor(ctx, s.Sandbox, s.Host); err != nil {
			return s, err
		}
	}
	var left string
	var updates []refUpdate
	switch {
	case s.Sandbox == s.Host:
	case s.Host == s.synced, s.Sandbox != s.synced && sandboxAhead:
		if err := c.carryIndex(ctx, s.Host, s.Sandbox); err != nil {
			return s.blocked("the host's index", err)
		}
		updates = append(updates, refUpdate{c.hostRef(), s.Sandbox, s.Host})
		if !sandboxAhead {
			left = s.Host
		}
		s.Host = s.Sandbox
	case s.Sandbox == s.synced, hostAhead:
		if err := c.send(ctx, guest, s); err != nil {
			return s.blocked("the sandbox's index", err)
		}
		if !hostAhead {
			left = s.Sandbox
		}
		s.Sandbox = s.Host
	default:
		s.State = Diverged
		s.Reason = "the host and the sandbox have each made commits; the host has the sandbox's as " + c.ownRef(sandboxRef)
		return s, c.updateRefs(ctx, refUpdate{name: c.ownRef(sandboxRef), to: s.Sandbox})
	}
	if left != "" {
		updates = append(updates, refUpdate{name: c.ownRef(replacedRef + left), to: left})
	}
	if err := c.updateRefs(ctx, append(updates, refUpdate{name: c.ownRef(syncedRef), to: s.Host})...); err != nil {
		return s, err
	}
	s.State = InSync
	return s, nil
}

// blocked reports an index that can't take the other side's change: it is
// locked, or has staged another version of the same file.
func (s Standing) blocked(where string, err error) (Standing, error) {
	if errors.Is(err, context.Canceled) {
		return s, err
	}
	s.State, s.Reason = Waiting, fmt.Sprintf("%s can't follow yet: %v", where, err)
	return s, nil
}

func (c Checkout) isAncestor(ctx context.Context, older, newer string) (bool, error) {
	return c.Mirror.work().holds(ctx, "merge-base", "--is-ancestor", older, newer)
}
