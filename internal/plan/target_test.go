package plan

import (
	"testing"

	"foundry/worktree/worktreetest"
)

func TestANewSandboxsTarget(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 >a", `git tag v1; git checkout -qb release
		git commit -q --allow-empty -m fix; git tag v1.1
		git checkout -qb topic main; git commit -q --allow-empty -m idea
		git remote add origin https://example.invalid/app; git update-ref refs/remotes/origin/main main`)
	for _, c := range []struct{ branch, from, want string }{
		{"", "", "topic"}, {"new", "", "topic"}, {"new", "release", "release"}, {"new", "origin/main", "origin/main"},
		{"topic", "", "main"}, {"topic", "topic", "main"}, {"topic", "release", "release"},
		{"new", "v1", "main"}, {"new", "v1.1", "release"},
	} {
		b := base{mirror: p.Mirror, request: Request{Branch: c.branch, From: c.from}}
		if worktreetest.NoError(t, b.fetch(t.Context())); b.target != c.want {
			t.Errorf("the branch %q from %q has the target %q, want %q", c.branch, c.from, b.target, c.want)
		}
	}
}
