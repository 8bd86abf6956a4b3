//go:build acceptance

package worktree

import "testing"

func TestMergeFastForwardsASubmodule(t *testing.T) {
	p := newProject(t, `git init -q sub; cd sub; c() { git commit -q --allow-empty -m $1; git tag $1; }
		c one; c two; c three; git checkout -q one; c aside; git checkout -q one; cd ..`)
	point := func(tag string) string {
		return "git update-index --cacheinfo 160000," + p.sh("git -C sub rev-parse "+tag) + ",sub; git commit -qm " + tag
	}
	box := p.box("box")
	box.commit(point("three"))
	p.sh(point("two"))
	box.wantMerge(MergeRequest{}, MergeCommit)
	p.want("git rev-parse HEAD:sub", p.sh("git -C sub rev-parse three"))
	p.sh("git reset -q --hard " + p.base + ";" + point("aside"))
	box.wantMerge(MergeRequest{}, Conflicted)
}
