package push

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/git"
	"foundry/worktree"
)

func TestRefRules(t *testing.T) {
	remote := worktree.RemoteRefs{Default: "trunk", IDs: map[string]string{
		git.Heads + "trunk": "1", git.Heads + "theirs": "2", git.Heads + "mine": "3", git.Tags + "v1": "4",
	}}
	lifted := Policy{UnprotectedBranches: []string{"trunk", "release/*"}, ProtectedBranches: []string{"release/1"}}
	for _, c := range []struct {
		policy Policy
		ref    string
		want   Rule
	}{
		{ref: git.Heads + "fresh"}, {ref: git.Heads + "mine"}, {ref: git.Heads + "maintenance"},
		{ref: git.Heads + "fix/main"}, {ref: git.Heads + "größe"},
		{ref: git.Heads + "trunk", want: RuleProtectedBranch},
		{ref: git.Heads + "Trunk", want: RuleProtectedBranch},
		{ref: git.Heads + "MASTER", want: RuleProtectedBranch},
		{ref: git.Heads + "release/1/2", want: RuleProtectedBranch},
		{ref: git.Heads + "theirs", want: RuleForeignBranch},
		{ref: git.Heads + "Theirs", want: RuleBranchName},
		{ref: git.Heads + "v1", want: RuleBranchName},
		{ref: git.Heads + "refs/heads/main", want: RuleBranchName},
		{ref: git.Heads + "origin/main", want: RuleBranchName},
		{ref: git.Heads + "a..b", want: RuleBranchName},
		{ref: git.Heads + "a:b", want: RuleBranchName},
		{ref: git.Heads + "a*", want: RuleBranchName},
		{ref: git.Heads + strings.Repeat("a", 40), want: RuleBranchName},
		{ref: git.Tags + "v2", want: RuleNotABranch},
		{ref: "refs/for/main", want: RuleNotABranch},
		{policy: lifted, ref: git.Heads + "release/2"},
		{policy: lifted, ref: git.Heads + "release/1", want: RuleProtectedBranch},
		{policy: lifted, ref: git.Heads + "trunk", want: RuleForeignBranch},
	} {
		var got Rule
		update := Update{c.ref, remote.IDs[c.ref], "5"}
		for _, violation := range c.policy.checkRef(update, remote, c.ref == git.Heads+"mine") {
			got = violation.Rule
		}
		if got != c.want {
			t.Errorf("%s under %v: got %q, want %q", c.ref, c.policy, got, c.want)
		}
	}
}

func TestProtectedPaths(t *testing.T) {
	policy := Policy{
		ProtectedPaths:   []string{"/infra/prod/", "**/*.tf", ".circleci/keys"},
		UnprotectedPaths: []string{".circleci"},
	}
	for name, want := range map[string]bool{
		".github/workflows/ci.yml": true, ".GitHub/Workflows/a/b.yml": true, ".github": true,
		"docs/CODEOWNERS": true, "CODEOWNERS": true,
		".foundry.yaml": true, "infra/prod/a": true, "infra": true, "a/b.tf": true, ".circleci/keys": true,
		".circleci/config.yml": false, ".github/README.md": false, "src/.github/workflows/ci.yml": false,
		"infra/test/a": false, "CODEOWNERS.md": false,
	} {
		if got := policy.protectsPath(name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestTheLogTakesInLostAnswers(t *testing.T) {
	log := pushLog{
		Branches: map[string]pushed{"deleted": {Tip: "1", Created: true}, "kept": {Tip: "2", LastForeignCommit: "0"}},
		Attempts: map[string]pushed{
			"arrived": {Tip: "3", Created: true}, "beaten": {Tip: "4", Created: true}, "kept": {Tip: "5"},
		},
	}
	log.reconcile(worktree.RemoteRefs{IDs: map[string]string{
		git.Heads + "arrived": "3", git.Heads + "beaten": "9", git.Heads + "kept": "2",
	}})
	want := map[string]pushed{"arrived": {Tip: "3", Created: true}, "kept": {Tip: "2", LastForeignCommit: "0"}}
	if diff := cmp.Diff(want, log.Branches); diff != "" {
		t.Error(diff)
	}
}

func TestAStoredLogStillProtectsForeignCommits(t *testing.T) {
	file := filepath.Join(t.TempDir(), logFile)
	const stored = `{"version":1,"branches":{"work":{"tip":"2","floor":"1","created":true}}}`
	noError(t, os.WriteFile(file, []byte(stored), 0o600))
	log, err := readLog(file)
	noError(t, err)
	want := pushed{Tip: "3", LastForeignCommit: "1", Created: true}
	if got := log.after(Update{Ref: git.Heads + "work", Old: "2", New: "3"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
