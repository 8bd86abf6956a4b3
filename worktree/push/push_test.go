package push

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"foundry/internal/git"
	"foundry/worktree/worktreetest"
)

func TestAPushThatTheRemoteTookIsNoFailure(t *testing.T) {
	for name, c := range map[string]struct {
		hook, script string
		taken        bool
	}{
		"the record can't be written": {"post-receive", `rm "$ledger"; mkdir -p "$ledger/in-the-way"`, true},
		"the answer is lost":          {"reference-transaction", `test "$1" != committed || kill $PPID`, true},
		"the remote dies before":      {"pre-receive", `kill $PPID`, false},
	} {
		for _, asUser := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				r := worktreetest.NewGitRig(t)
				r.Sh("git clone -q --bare app forge.git; git -C app remote add origin ../forge.git")
				r.Sh("git -C app commit -q --allow-empty -m two")
				checkout, tree := r.AddCheckout("app")
				pusher := Pusher{Origin: NewRemote(checkout, checkout.Mirror.Source, git.Transfer{}), Branch: "work"}
				t.Setenv("ledger", pusher.ledgerPath())
				r.Sh(`mkdir -p forge.git/hooks; cd forge.git/hooks; printf '#!/bin/sh\n%s\n' "$2" >$1; chmod +x $1`,
					c.hook, c.script)

				var outcome Result
				var err error
				if asUser {
					approve := func(Proposal) error { return nil }
					err = pusher.PushAsUser(t.Context(), "work", tree.Commit, approve, io.Discard)
				} else {
					pack := r.Sh("echo HEAD | git -C app pack-objects -q --revs --stdout; echo")
					outcome, err = pusher.Receive(t.Context(), Request{
						Updates: []Update{{Ref: git.Heads + "work", New: tree.Commit}},
						Pack:    strings.NewReader(pack), Messages: io.Discard,
					})
				}

				if has := r.Sh("git -C forge.git branch --list work") != ""; has != c.taken {
					t.Fatalf("that the remote has the branch is %t", has)
				}
				if reported := err == nil && len(outcome.Rejected)+len(outcome.Violations) == 0; reported != c.taken {
					t.Errorf("the remote took it: %t, but the answer is %+v, %v", c.taken, outcome, err)
				}
			})
		}
	}
}

func TestAPathTooLongToCheckIsRefused(t *testing.T) {
	for length, want := range map[int]error{longestPath: nil, longestPath + 1: errTooManyChanges} {
		changes := "c1\x00:facts\x00" + strings.Repeat("x", length) + "\x00"
		err := Policy{}.readChanges(strings.NewReader(changes), []edge{{commit: "c1"}}, map[edge][]string{})
		if !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", length, err, want)
		}
	}
}

func TestARemotesEndlessLineIsNotKept(t *testing.T) {
	var shown strings.Builder
	lines := &remoteLines{to: &shown}
	said := "remote: " + strings.Repeat("x", 4<<20) + "\nremote: last\n"
	_, err := io.Copy(lines, iotest.HalfReader(strings.NewReader(said)))
	worktreetest.NoError(t, err)
	if shown.Len() > 2*longestRemoteLine || !strings.HasSuffix(shown.String(), "x\nlast\n") {
		t.Errorf("%d bytes were shown", shown.Len())
	}
}
