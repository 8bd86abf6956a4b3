package worktree

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"foundry/state"
)

// A gitRig is a folder for repositories, with a home of the user's and a foundry home.
type gitRig struct {
	t   *testing.T
	dir string
}

func newGitRig(t *testing.T) gitRig {
	dir, err := state.RealPath(t.TempDir())
	noError(t, err)
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	r := gitRig{t, dir}
	r.sh(`git config --global user.name t; git config --global user.email t@t.test
		git init -q -b main app; cd app; echo 1 >a; git add .; git commit -qm one`)
	return r
}

func (r gitRig) sh(script string, args ...string) string {
	r.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Stderr = r.dir, r.t.Output()
	out, err := cmd.Output()
	noError(r.t, err)
	return strings.TrimSuffix(string(out), "\n")
}

// checkout adds a worktree of the repository at name, as yet without files.
func (r gitRig) checkout(name string) (Checkout, *Tree) {
	r.t.Helper()
	ctx := r.t.Context()
	source, err := ParseSource(ctx, filepath.Join(r.dir, name))
	noError(r.t, err)
	mirror := MirrorOf(state.Home(filepath.Join(r.dir, "home")), source)
	noError(r.t, mirror.Update(ctx, Transfer{}))
	tree, err := mirror.Tree(ctx, mirror.Listing.Head)
	noError(r.t, err)
	c := Checkout{Mirror: mirror, ID: "1", Name: "box"}
	noError(r.t, c.Add(ctx, tree.Commit, nil))
	noError(r.t, os.MkdirAll(c.PrivateDir(), 0o755))
	return c, tree
}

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
				r := newGitRig(t)
				r.sh("git clone -q --bare app forge.git; git -C app remote add origin ../forge.git")
				r.sh("git -C app commit -q --allow-empty -m two")
				checkout, tree := r.checkout("app")
				pusher := Pusher{Origin: checkout.Remote(checkout.Mirror.Source, Transfer{}), Branch: "work"}
				t.Setenv("ledger", pusher.ledgerPath())
				r.sh(`mkdir -p forge.git/hooks; cd forge.git/hooks; printf '#!/bin/sh\n%s\n' "$2" >$1; chmod +x $1`,
					c.hook, c.script)

				var outcome Outcome
				var err error
				if asUser {
					approve := func(Proposal) error { return nil }
					err = pusher.PushAsUser(t.Context(), "work", tree.Commit, approve, io.Discard)
				} else {
					pack := r.sh("echo HEAD | git -C app pack-objects -q --revs --stdout; echo")
					outcome, err = pusher.Receive(t.Context(), Push{
						Updates: []Update{{Ref: heads + "work", New: tree.Commit}},
						Pack:    strings.NewReader(pack), Messages: io.Discard,
					})
				}

				if has := r.sh("git -C forge.git branch --list work") != ""; has != c.taken {
					t.Fatalf("that the remote has the branch is %t", has)
				}
				if reported := err == nil && len(outcome.Rejected)+len(outcome.Objections) == 0; reported != c.taken {
					t.Errorf("the remote took it: %t, but the answer is %+v, %v", c.taken, outcome, err)
				}
			})
		}
	}
}

func TestAPathTooLongToCheckIsRefused(t *testing.T) {
	for length, want := range map[int]error{longestPath: nil, longestPath + 1: errTooManyChanges} {
		changes := "c1\x00:facts\x00" + strings.Repeat("x", length) + "\x00"
		err := PushPolicy{}.readChanges(strings.NewReader(changes), []edge{{commit: "c1"}}, map[edge][]string{})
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
