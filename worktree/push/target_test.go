package push

import (
	"testing"

	"foundry/internal/git"
	"foundry/worktree"
)

func TestASandboxMayNotCreateItsTargetOnTheRemote(t *testing.T) {
	lifted := Policy{UnprotectedBranches: []string{"topic"}}
	for _, c := range []struct {
		pusher  Pusher
		refused bool
	}{
		{Pusher{Branch: "work", Target: "topic"}, true},
		{Pusher{Branch: "work", Target: "other"}, false},
		{Pusher{Branch: "topic", Target: "topic"}, false},
		{Pusher{Branch: "work", Target: "topic", Policy: lifted}, false},
	} {
		violations := c.pusher.checkRef(Update{Ref: git.Heads + "topic", New: "5"}, worktree.RemoteRefs{}, pushLog{})
		if len(violations) > 0 != c.refused {
			t.Errorf("%+v gets %v", c.pusher, violations)
		}
	}
}
