package push

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"foundry/internal/git"
)

func TestAPushThatTheRemoteTookIsNoFailure(t *testing.T) {
	for name, c := range map[string]struct {
		hook, script string
		taken        bool
	}{
		"the record can't be written": {"post-receive", `rm "$log"; mkdir -p "$log/in-the-way"`, true},
		"the answer is lost":          {"reference-transaction", `test "$1" != committed || kill $PPID`, true},
		"the remote dies before":      {"pre-receive", `kill $PPID`, false},
	} {
		for _, asUser := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				p := newProject(t, "echo 1 >a", "git clone -q --bare . ../forge.git",
					"git remote add origin ../forge.git; git commit -q --allow-empty -m two")
				checkout, tree := p.NewBox("box").Checkout, p.Base
				pusher := Pusher{Origin: NewRemote(checkout, checkout.Mirror.Source, git.Transfer{}), Branch: "work"}
				t.Setenv("log", pusher.logPath())
				p.Sh(`cd ../forge.git; mkdir -p hooks; cd hooks; printf '#!/bin/sh\n%s\n' "$2" >$1; chmod +x $1`,
					c.hook, c.script)

				var result Result
				var err error
				if asUser {
					approve := func(Proposal) error { return nil }
					err = pusher.PushAsUser(t.Context(), "work", tree.Commit, approve, io.Discard)
				} else {
					pack := p.Sh("echo HEAD | git pack-objects -q --revs --stdout; echo")
					result, err = pusher.Receive(t.Context(), Request{
						Updates: []Update{{Ref: git.Heads + "work", New: tree.Commit}},
						Pack:    strings.NewReader(pack), Messages: io.Discard,
					})
				}

				if has := p.Sh("git -C ../forge.git branch --list work") != ""; has != c.taken {
					t.Fatalf("that the remote has the branch is %t", has)
				}
				if reported := err == nil && len(result.Rejected)+len(result.Violations) == 0; reported != c.taken {
					t.Errorf("the remote took it: %t, but the answer is %+v, %v", c.taken, result, err)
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
	noError(t, err)
	if shown.Len() > 2*longestRemoteLine || !strings.HasSuffix(shown.String(), "x\nlast\n") {
		t.Errorf("%d bytes were shown", shown.Len())
	}
}

func TestNotePushSetsAnUpstreamOnlyWhereThereIsNone(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.NewBox("box")
	box.Inside("git branch plain; git branch tracking; git config branch.tracking.merge refs/heads/other")
	for branch, want := range map[string]string{
		"plain":    "branch.plain.remote origin\nbranch.plain.merge refs/heads/plain",
		"tracking": "branch.tracking.merge refs/heads/other",
		"absent":   "",
	} {
		noError(t, NotePush(t.Context(), box, branch, p.Base.Commit))
		got := box.Inside(`git rev-parse origin/$1; git config --get-regexp "^branch\.$1\." || :`, branch)
		if want = strings.TrimSpace(p.Base.Commit + "\n" + want); got != want {
			t.Errorf("%s: got %q, want %q", branch, got, want)
		}
	}
}
