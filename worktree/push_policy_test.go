package worktree

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRefRules(t *testing.T) {
	remote := Listing{Default: "trunk", Refs: map[string]string{heads + "trunk": "1", heads + "theirs": "2", heads + "mine": "3", tags + "v1": "4"}}
	lifted := PushPolicy{UnprotectedBranches: []string{"trunk", "release/*"}, ProtectedBranches: []string{"release/1"}}
	for _, c := range []struct {
		policy PushPolicy
		ref    string
		want   Rule
	}{
		{ref: heads + "fresh"}, {ref: heads + "mine"}, {ref: heads + "maintenance"}, {ref: heads + "fix/main"}, {ref: heads + "größe"},
		{ref: heads + "trunk", want: RuleProtectedBranch},
		{ref: heads + "Trunk", want: RuleProtectedBranch},
		{ref: heads + "MASTER", want: RuleProtectedBranch},
		{ref: heads + "release/1/2", want: RuleProtectedBranch},
		{ref: heads + "theirs", want: RuleForeignBranch},
		{ref: heads + "Theirs", want: RuleBranchName},
		{ref: heads + "v1", want: RuleBranchName},
		{ref: heads + "refs/heads/main", want: RuleBranchName},
		{ref: heads + "origin/main", want: RuleBranchName},
		{ref: heads + "a..b", want: RuleBranchName},
		{ref: heads + "a:b", want: RuleBranchName},
		{ref: heads + "a*", want: RuleBranchName},
		{ref: heads + strings.Repeat("a", 40), want: RuleBranchName},
		{ref: tags + "v2", want: RuleNotABranch},
		{ref: "refs/for/main", want: RuleNotABranch},
		{policy: lifted, ref: heads + "release/2"},
		{policy: lifted, ref: heads + "release/1", want: RuleProtectedBranch},
		{policy: lifted, ref: heads + "trunk", want: RuleForeignBranch},
	} {
		var got Rule
		for _, objection := range c.policy.checkRef(Update{c.ref, remote.Refs[c.ref], "5"}, remote, c.ref == heads+"mine") {
			got = objection.Rule
		}
		if got != c.want {
			t.Errorf("%s under %v: got %q, want %q", c.ref, c.policy, got, c.want)
		}
	}
}

func TestProtectedPaths(t *testing.T) {
	policy := PushPolicy{ProtectedPaths: []string{"/infra/prod/", "**/*.tf", ".circleci/keys"}, UnprotectedPaths: []string{".circleci"}}
	for name, want := range map[string]bool{
		".github/workflows/ci.yml": true, ".GitHub/Workflows/a/b.yml": true, ".github": true, "docs/CODEOWNERS": true, "CODEOWNERS": true,
		".foundry.yaml": true, "infra/prod/a": true, "infra": true, "a/b.tf": true, ".circleci/keys": true,
		".circleci/config.yml": false, ".github/README.md": false, "src/.github/workflows/ci.yml": false, "infra/test/a": false, "CODEOWNERS.md": false,
	} {
		if got := policy.protectsPath(name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestLedgerSettlesLostAnswers(t *testing.T) {
	book := ledger{
		Branches: map[string]pushed{"deleted": {Tip: "1", Created: true}, "kept": {Tip: "2", Floor: "0"}},
		Attempts: map[string]pushed{"arrived": {Tip: "3", Created: true}, "beaten": {Tip: "4", Created: true}, "kept": {Tip: "5"}},
	}
	book.settle(Listing{Refs: map[string]string{heads + "arrived": "3", heads + "beaten": "9", heads + "kept": "2"}})
	want := map[string]pushed{"arrived": {Tip: "3", Created: true}, "kept": {Tip: "2", Floor: "0"}}
	if diff := cmp.Diff(want, book.Branches); diff != "" {
		t.Error(diff)
	}
}
