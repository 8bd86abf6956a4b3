package push

import (
	"testing"

	"foundry/internal/git"
	"foundry/worktree"
)

func TestUnattendedPushesSpareTheTargetUnlessItIsOpened(t *testing.T) {
	for _, c := range []struct {
		policy         Policy
		target, branch string
		refused        bool
	}{
		{Policy{}, "dev", "dev", true},
		{Policy{}, "dev{1}", "dev{1}", true},
		{Policy{}, "dev", "fix", false},
		{Policy{}, "", "fix", false},
		{Policy{UnprotectedBranches: []string{"dev"}}, "dev", "dev", false},
	} {
		update := Update{Ref: git.Heads + c.branch, New: "new"}
		got := c.policy.Unattended(c.target).checkRef(update, worktree.RemoteRefs{}, true)
		if refused := len(got) > 0; refused != c.refused {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAnAdoptedPushCountsOnlyWhileTheRemoteHasItsTip(t *testing.T) {
	origin := worktree.Source{Origin: "https://forge.test/app"}
	p := Pusher{Origin: NewUnattendedRemote(t.TempDir(), origin, git.Transfer{})}
	noError(t, p.Adopt(t.Context(), Pushes{"kept": {Tip: "a", Created: true}, "moved": {Tip: "b", Created: true}}))
	log, err := readLog(p.logPath())
	noError(t, err)
	log.reconcile(worktree.RemoteRefs{IDs: map[string]string{git.Heads + "kept": "a", git.Heads + "moved": "c"}})
	if !log.Branches["kept"].Created || log.Branches["moved"].Created {
		t.Errorf("got %+v", log.Branches)
	}
}
