package worktree

import (
	"cmp"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// SyncState says how the host's branch relates to the sandbox's HEAD.
type SyncState string

// The states of a sync.
const (
	InSync   SyncState = "in_sync"
	Pending  SyncState = "pending"  // one side has moved, and the other has yet to follow
	Waiting  SyncState = "waiting"  // it can't follow for now
	Diverged SyncState = "diverged" // both have moved, and both are kept
)

// SyncStatus is the commits of the two sides, and their state. Its JSON is a contract.
type SyncStatus struct {
	State  SyncState `json:"state"`
	Reason string    `json:"reason,omitempty"`
	// Branch is the branch that the sandbox is on now; empty when detached.
	Branch  string `json:"branch"`
	Sandbox string `json:"sandbox_commit"`
	Host    string `json:"host_commit"`

	synced string
}

// Moved reports whether the sync that returned s has brought the two sides to a new commit.
func (s SyncStatus) Moved() bool { return s.State == InSync && s.Host != s.synced }

// The kinds of intent that a rewind and a rebuild record under their sandbox's name. Syncs wait while there is one.
const (
	RewindIntent  = "rewind"
	RebuildIntent = "rebuild"
)

// SyncStatus compares the two sides. It reads a few small files, and runs nothing.
func (c Checkout) SyncStatus() (s SyncStatus, err error) {
	if s.Host, err = c.HostCommit(); err != nil {
		return s, err
	}
	if s.synced, err = c.Refs().Synced(); err != nil {
		return s, err
	}
	operation, err := git.Operation(c.SandboxGitDir())
	unreadable := safefs.In(c.SandboxGitDir(), func(gitDir *safefs.Root) (err error) {
		s.Branch, s.Sandbox, err = git.ReadHead(gitDir)
		return err
	})
	switch {
	case err != nil:
	case unreadable != nil:
		s.Reason = "the sandbox's git directory can't be read: " + unreadable.Error()
	case operation != "":
		s.Reason = "a " + operation + " is under way in the sandbox"
	case s.Sandbox == "":
		s.Reason = "the sandbox is on a branch with no commits"
	case c.Mirror.Home.HasIntent(RewindIntent, c.Name):
		s.Reason = "a rewind or an update has not finished"
	case c.Mirror.Home.HasIntent(RebuildIntent, c.Name):
		s.Reason = "a rebuild has not finished"
	default:
		s.Reason, err = c.HostObstacle(s.Host)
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

// HostObstacle says why the host's branch, which is at commit, must not move now. It returns "" if it may.
func (c Checkout) HostObstacle(commit string) (reason string, err error) {
	if operation, err := git.Operation(c.HostGitDir()); err != nil {
		return "", err
	} else if operation != "" {
		return "a " + operation + " is under way in the host's worktree", nil
	}
	head, err := safefs.Dir(c.HostGitDir()).ReadFile("HEAD", git.LargestRefFile)
	if commit == "" || string(head) != c.Refs().onBranch() {
		reason = "the host's worktree is not on the branch " + c.HostBranch()
	}
	return reason, err
}

// LastTip is Tip as far as work.git has it already. lacking says that the sandbox has since moved on.
func (c Checkout) LastTip(s SyncStatus) (commit string, lacking bool, err error) {
	if c.hostHasTip(s) {
		return cmp.Or(s.Host, s.synced), false, nil
	}
	received, err := c.Refs().read(c.Refs().own + receivedRef)
	if received == s.Sandbox {
		return received, false, err
	}
	return cmp.Or(s.Host, s.synced), true, err
}

// hostHasTip reports whether the host's branch holds the committed work. Halfway through a rebase, HEAD doesn't.
func (c Checkout) hostHasTip(s SyncStatus) bool {
	return s.State == InSync || s.Sandbox == "" || s.Sandbox == s.synced || c.Rebasing()
}

// Rebasing reports whether the sandbox is in the middle of a rebase.
func (c Checkout) Rebasing() bool {
	operation, err := git.Operation(c.SandboxGitDir())
	return err == nil && operation == "rebase"
}
