package push

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/state"
	"foundry/worktree"
)

// NewUnattendedRemote returns a Remote in dir, for a gateway that can't reach the user's machine. It has neither the
// mirror nor the sandbox's large files.
func NewUnattendedRemote(dir string, source worktree.Source, transfer git.Transfer) *Remote {
	refuse := func(_ context.Context, ids []string, _ int64) error {
		if len(ids) == 0 {
			return nil
		}
		return errors.New("commits with Git LFS files have to wait for the user's machine")
	}
	return &Remote{
		source: source, transfer: transfer, lfsStore: git.LFSStore{GitDir: dir, Fetch: refuse},
		dir: filepath.Join(dir, remotesFolder, worktree.FolderName(source.Name, source.Origin)),
	}
}

// Unattended returns the policy for such a Remote. A push to the target branch has to be noted in the mirror, so that
// branch is protected there, unless the user has opened it by name.
func (p Policy) Unattended(target string) Policy {
	if target != "" && !matchesAny(p.UnprotectedBranches, target) {
		// Of the characters that mean something in a pattern, a branch's name can have only these.
		literal := strings.NewReplacer("{", `\{`, "}", `\}`).Replace(target)
		p.ProtectedBranches = append(slices.Clip(p.ProtectedBranches), literal)
	}
	return p
}

// Pushes are the branches that one Pusher has pushed, for another of the same sandbox to Adopt.
type Pushes map[string]pushed

// Pushes returns those so far.
func (p Pusher) Pushes() (Pushes, error) {
	log, err := readLog(p.logPath())
	return log.Branches, err
}

// Adopt takes another Pusher's pushes for attempts of its own, so each counts if the remote still has its tip.
func (p Pusher) Adopt(ctx context.Context, others Pushes) error {
	log, err := readLog(p.logPath())
	others = maps.Clone(others)
	maps.DeleteFunc(others, func(branch string, other pushed) bool {
		return log.Branches[branch] == other || log.Attempts[branch] == other
	})
	if err != nil || len(others) == 0 {
		return err
	}
	return p.Origin.withLock(ctx, func() error {
		log, err := readLog(p.logPath())
		if err != nil {
			return err
		}
		maps.Copy(log.Attempts, others)
		return state.WriteJSON(p.logPath(), log)
	})
}
