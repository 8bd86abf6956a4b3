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

// SyncStatus is the two sides' commits and what that amounts to.
type SyncStatus struct {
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
	SyncedRef   = "synced"    // the last commit on which both sides agreed
	sandboxRef  = "sandbox"   // the sandbox's commit while the two have diverged
	receivedRef = "received"  // the last commit that the sandbox sent
	ReplacedRef = "replaced/" // tips that an amend, rebase or switch left behind
)

// SyncStatus compares the two sides. It reads a few small files, and runs nothing.
func (c Checkout) SyncStatus() (s SyncStatus, err error) {
	if s.Host, err = c.HostBranchTip(); err != nil {
		return s, err
	}
	if s.synced, err = c.WorkRef(c.OwnRef(SyncedRef)); err != nil {
		return s, err
	}
	err = safefs.In(c.SandboxGitDir(), func(private *safefs.Root) error {
		at, err := git.ReadHead(private)
		s.Branch, s.Sandbox = at.Branch, at.Commit
		switch operation := git.UnderWay(private); {
		case err != nil:
			s.Reason = "the sandbox's git directory can't be read: " + err.Error()
		case operation != "":
			s.Reason = "a " + operation + " is under way in the sandbox"
		case at.Commit == "":
			s.Reason = "the sandbox is on a branch with no commits"
		}
		return nil
	})
	if s.Reason == "" && c.Mirror.Home.HasIntent(RewindIntent, c.Name) {
		s.Reason = "a rewind has not finished"
	}
	if err == nil && s.Reason == "" {
		s.Reason, err = c.HostObstacle(s)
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

func (c Checkout) HostObstacle(s SyncStatus) (reason string, err error) {
	err = safefs.In(c.HostGitDir(), func(admin *safefs.Root) error {
		at, err := admin.ReadFile("HEAD", git.LargestRefFile)
		if operation := git.UnderWay(admin); operation != "" {
			reason = "a " + operation + " is under way in the host's worktree"
		} else if s.Host == "" || string(at) != "ref: "+c.HostRef()+"\n" {
			reason = "the host's worktree is not on the branch " + c.HostBranch()
		}
		return err
	})
	return reason, err
}

// Sync carries commits to whichever side lacks them. It changes refs and
// indexes, and never a file of the worktree.
func (c Checkout) Sync(ctx context.Context, guest Guest) (s SyncStatus, err error) {
	if s, err = c.SyncStatus(); err != nil || s.State != Pending {
		return s, err
	}
	lock, err := state.Acquire(ctx, c.Mirror.Home.Lock("sync", c.Name), nil)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if s, err = c.SyncStatus(); err != nil || s.State != Pending {
		return s, err
	}
	if err := git.RemoveRefLocks(filepath.Join(c.Mirror.WorkDir(), c.OwnRef(""))); err != nil {
		return s, err
	}
	if err := git.RemoveIfStale(filepath.Join(c.Mirror.WorkDir(), c.HostRef()+".lock")); err != nil {
		return s, err
	}
	return c.reconcile(ctx, guest, s)
}

func (c Checkout) reconcile(ctx context.Context, guest Guest, s SyncStatus) (SyncStatus, error) {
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
	var updates []RefUpdate
	switch {
	case s.Sandbox == s.Host:
	case s.Host == s.synced, s.Sandbox != s.synced && sandboxAhead:
		if err := c.carryIndex(ctx, s.Host, s.Sandbox); err != nil {
			return s.blocked("the host's index", err)
		}
		updates = append(updates, RefUpdate{c.HostRef(), s.Sandbox, s.Host})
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
		s.Reason = "the host and the sandbox have each made commits; the host has the sandbox's as " + c.OwnRef(sandboxRef)
		return s, c.UpdateRefs(ctx, RefUpdate{Name: c.OwnRef(sandboxRef), To: s.Sandbox})
	}
	if left != "" {
		updates = append(updates, RefUpdate{Name: c.OwnRef(ReplacedRef + left), To: left})
	}
	if err := c.UpdateRefs(ctx, append(updates, RefUpdate{Name: c.OwnRef(SyncedRef), To: s.Host})...); err != nil {
		return s, err
	}
	s.State = InSync
	return s, nil
}

// blocked reports an index that can't take the other side's change: it is
// locked, or has staged another version of the same file.
func (s SyncStatus) blocked(where string, err error) (SyncStatus, error) {
	if errors.Is(err, context.Canceled) {
		return s, err
	}
	s.State, s.Reason = Waiting, fmt.Sprintf("%s can't follow yet: %v", where, err)
	return s, nil
}

func (c Checkout) isAncestor(ctx context.Context, older, newer string) (bool, error) {
	return c.Mirror.Work().Holds(ctx, "merge-base", "--is-ancestor", older, newer)
}

// Tip returns the commit that holds the sandbox's committed work, given how a
// sync has just ended, and makes sure that work.git has it.
func (c Checkout) Tip(ctx context.Context, guest Guest, s SyncStatus) (string, error) {
	if s.State == InSync || s.Sandbox == "" || s.Sandbox == s.synced || c.Rebasing() {
		return cmp.Or(s.Host, s.synced), nil
	}
	return s.Sandbox, c.receive(ctx, guest, s)
}

// Rebasing reports whether the sandbox is in the middle of a rebase.
func (c Checkout) Rebasing() (rebasing bool) {
	err := safefs.In(c.SandboxGitDir(), func(private *safefs.Root) error {
		rebasing = git.UnderWay(private) == "rebase"
		return nil
	})
	return err == nil && rebasing
}
