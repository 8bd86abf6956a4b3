package worktree

import (
	"strings"

	"foundry/internal/git"
)

// What the gateway adds to the refs of a sandbox's origin, which has nothing else of the user's checkout.
const (
	// OfferedTarget is the newest commit of the sandbox's target. It is always there.
	OfferedTarget = "refs/foundry/target"
	// OfferedLocal, followed by the target's name, is that branch as the checkout has it.
	OfferedLocal = "refs/foundry/local/"
)

// LocalRef is where a sandbox keeps a branch of the user's checkout.
func (s Source) LocalRef(branch string) string { return s.trackedAs(git.Heads) + branch }

// FetchSpecs returns the refspecs of the origin of a sandbox that has a target, which may be "".
func (s Source) FetchSpecs(target string) []string {
	// On a branch with no upstream, `git pull` takes the first. So the branch needs none, and its first push sets it.
	specs := []string{"+" + OfferedTarget + ":" + OfferedTarget}
	if _, branch, onlyRemote := s.SplitBranch(target); s.HasOrigin() && target != "" && !onlyRemote {
		// Unlike a name, a pattern may match nothing. With the star there, --prune takes no other local branch.
		starred := strings.NewReplacer("/local/", "/*local/")
		specs = append(specs, "+"+starred.Replace(OfferedLocal)+branch+":"+starred.Replace(localRefs)+branch)
	}
	// The usual one is last, and so what `git config` prints.
	return append(specs, "+"+git.Heads+"*:"+git.Origin+"*")
}
