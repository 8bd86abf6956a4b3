package update

import (
	"testing"

	"foundry/internal/git"
	"foundry/worktree/worktreetest"
)

func TestOnlyABaseThatTheTargetHasAnewCountsAsRewritten(t *testing.T) {
	dir := worktreetest.NewHome(t)
	worktreetest.Shell(t, dir, `git init -q
		commit() { echo $1 >>f; git add f; git commit -qm "$2" $3; git tag $1; }
		commit first first; commit one one; commit base base; commit head own
		git switch -qd base; commit ahead later
		git switch -qd base; commit amended base --amend; commit beyond later
		git switch -qd one; commit dropped other
		git switch -qd one; commit namesake base --date=2001-01-01T00:00:00Z
		git switch -qd first; git commit -q --allow-empty -C base; git tag halved
		git switch -qd base; GIT_COMMITTER_DATE=2001-01-01T00:00:00Z commit older base --amend`)
	for _, c := range []struct {
		head, onto string
		want       bool
	}{
		{"head", "amended", true}, {"head", "beyond", true}, {"base", "amended", true},
		{"head", "ahead", false}, {"head", "dropped", false}, {"head", "namesake", false}, {"head", "halved", false},
		{"head", "older", false}, {"amended", "beyond", false},
	} {
		got, err := Request{Head: c.head, Onto: c.onto}.BaseRewritten(t.Context(), git.Repo{Checkout: dir}, "base")
		if worktreetest.NoError(t, err); got != c.want {
			t.Errorf("%s onto %s: got %v, want %v", c.head, c.onto, got, c.want)
		}
	}
}
