package plan

import (
	"testing"

	"foundry/internal/install"
	"foundry/network"
	"foundry/worktree"
)

func TestAnInstallsKeyFollowsWhatCanChangeItsResult(t *testing.T) {
	f := newFixture(t, nil)
	box := f.plan(Request{}).Box
	keys := func(command string, filled ...worktree.Source) (cached, inside install.Key) {
		t.Helper()
		q, err := InstallQuery(t.Context(), box, filled, install.Stated([]string{command}, "."), install.Inputs{})
		f.equal("the error", err, nil)
		own, err := InstallQueryInside(box, q)
		f.equal("the error", err, nil)
		return q.Key, own.Key
	}
	first, firstInside := keys("make deps")
	other, _ := keys("make all")
	f.equal("another command shares the entry", other == first, false)
	other, _ = keys("make deps", worktree.Source{Key: "library"})
	f.equal("a filled submodule shares the entry", other == first, false)

	rule, err := network.ParseAllow("packages.test")
	f.equal("the error", err, nil)
	box.Settings.Gateway.Allow = append(box.Settings.Gateway.Allow, rule)
	other, otherInside := keys("make deps")
	f.equal("the entry, which is made without the sandbox's rules", other, first)
	f.equal("a failure with fewer rules still counts", otherInside == firstInside, false)
}
