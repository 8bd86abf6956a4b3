package worktree

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// The refs that a sandbox has in work.git lie below refs/foundry/<id>/.
const (
	ownRefs     = "refs/foundry/"
	syncedRef   = "synced"    // the last commit on which both sides agreed
	divergedRef = "sandbox"   // the sandbox's commit while the two sides have diverged
	receivedRef = "received"  // the last commit that the sandbox sent
	replacedRef = "replaced/" // commits that an amend, rebase or switch left behind
)

// Refs are one sandbox's refs in work.git. The methods that return a RefUpdate change nothing until Update gets it.
type Refs struct {
	mirror  *Mirror
	sandbox string
	branch  string // the full name of the host's branch
	own     string // the prefix of all the others
}

// Refs returns the sandbox's refs.
func (c Checkout) Refs() Refs {
	return Refs{c.Mirror, c.Name, git.Heads + c.HostBranch(), ownRefs + c.ID + "/"}
}

// onBranch is the content of a HEAD that is on the host's branch.
func (r Refs) onBranch() string { return "ref: " + r.branch + "\n" }

func (r Refs) read(name string) (id string, err error) {
	// Only the host writes work.git, so the usual, loose ref needs no walk through its folders.
	loose, unusual := safefs.ReadFile(filepath.Join(r.mirror.WorkDir(), name), git.LargestRefFile)
	if id := strings.TrimSpace(string(loose)); unusual == nil && git.IsObjectID(id) {
		return id, nil
	}
	err = safefs.In(r.mirror.WorkDir(), func(work *safefs.Root) error {
		id, err = git.ReadRef(work, name)
		return err
	})
	return id, err
}

// Synced returns the last commit on which the host and the sandbox agreed.
func (r Refs) Synced() (string, error) { return r.read(r.own + syncedRef) }

// Update applies all the updates or none.
func (r Refs) Update(ctx context.Context, updates ...git.RefUpdate) error {
	return r.mirror.Work().UpdateRefs(ctx, updates...)
}

// SetSynced records that both sides agree on commit.
func (r Refs) SetSynced(commit string) git.RefUpdate {
	return git.RefUpdate{Name: r.own + syncedRef, To: commit}
}

// MoveBranch moves the host's branch if it is still at from. An empty to deletes it.
func (r Refs) MoveBranch(from, to string) git.RefUpdate {
	return git.RefUpdate{Name: r.branch, From: from, To: to}
}

// Hold keeps commit until the sandbox is purged.
func (r Refs) Hold(commit string) git.RefUpdate {
	return git.RefUpdate{Name: r.own + replacedRef + commit, To: commit}
}

// Keep puts commit on its KeptBranch, which no cleanup removes.
func (r Refs) Keep(commit string) git.RefUpdate {
	return git.RefUpdate{Name: git.Heads + r.KeptBranch(commit), To: commit}
}

// KeptBranch names the branch for a commit that nothing else would hold.
func (r Refs) KeptBranch(commit string) string { return "kept/" + r.sandbox + "-" + commit[:10] }

// ClearLocks removes the locks that a killed git left on the refs. The caller keeps syncs away.
func (r Refs) ClearLocks() error {
	own, branch := filepath.Join(r.mirror.WorkDir(), r.own), filepath.Join(r.mirror.WorkDir(), r.branch)
	return errors.Join(git.RemoveRefLocks(own), git.RemoveStaleLock(branch))
}

// Adopt copies the replaced and diverged commits that the sandbox had under an earlier id.
func (r Refs) Adopt(ctx context.Context, id string) error {
	earlier := ownRefs + id + "/"
	refs, err := r.mirror.Work().Refs(ctx, earlier+replacedRef, earlier+divergedRef)
	if err != nil {
		return err
	}
	var updates []git.RefUpdate
	for name, commit := range refs {
		updates = append(updates, git.RefUpdate{Name: r.own + strings.TrimPrefix(name, earlier), To: commit})
	}
	return r.Update(ctx, updates...)
}

// Drop deletes the refs, other than the host's branch and the kept ones.
func (r Refs) Drop(ctx context.Context) error {
	if !r.mirror.Exists() {
		return nil
	}
	return r.mirror.WithLock(ctx, nil, func() error {
		if err := git.RemoveRefLocks(filepath.Join(r.mirror.WorkDir(), r.own)); err != nil {
			return err
		}
		refs, err := r.mirror.Work().Refs(ctx, r.own)
		if err != nil {
			return err
		}
		var updates []git.RefUpdate
		for name := range refs {
			updates = append(updates, git.RefUpdate{Name: name})
		}
		return r.Update(ctx, updates...)
	})
}
