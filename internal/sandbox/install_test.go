package sandbox_test

import (
	"errors"
	"testing"

	"foundry/internal/plan"
	"foundry/internal/sandbox"
)

func TestOfflineAStatedInstallRunsInTheSandboxAndAfterARestore(t *testing.T) {
	w := newWorld(t)
	w.configure("install: [make deps]")
	box := w.create(request("box"))
	w.wantSaid("make deps")

	check(t, sandbox.Destroy(t.Context(), box, sandbox.DestroyOptions{}).Err)
	_, err := sandbox.Restore(t.Context(), w.host, "box", "")
	check(t, err)
	w.wantSaid("make deps")
	w.wantWhole("box")
}

func TestAStatedInstallThatFailsLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure("install: [make deps]")
	w.strike = func(call string) error {
		if call == "commands SetUp" {
			return errors.New("no rule to make deps")
		}
		return nil
	}
	_, err := sandbox.Create(t.Context(), w.host, request("box"))
	contains(t, err, "no rule to make deps")
	w.wantGone("box")
}

func TestWithNoNetworkAMissingAgentIsNotFetched(t *testing.T) {
	w := newWorld(t)
	closed := request("box")
	closed.Network = "none"
	box := w.create(closed)
	contains(t, plan.FetchProgram(t.Context(), box, "claude"), "the network mode is none")
	w.wantWhole("box")
}
