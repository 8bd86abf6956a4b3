//go:build acceptance

package merge

import (
	"testing"
)

func TestMergeFastForwardsASubmodule(t *testing.T) {
	p := newProject(t, `git init -q sub; cd sub; c() { git commit -q --allow-empty -m $1; git tag $1; }
		c one; c two; c three; git checkout -q one; c aside; git checkout -q one; cd ..`)
	point := func(tag string) string {
		id := p.Sh("git -C sub rev-parse " + tag)
		return "git update-index --cacheinfo 160000," + id + ",sub; git commit -qm " + tag
	}
	box := p.NewBox("box")
	box.Commit(point("three"))
	p.Sh(point("two"))
	wantMerge(box, Request{}, MergeCommit)
	wantOutput(p, "git rev-parse HEAD:sub", p.Sh("git -C sub rev-parse three"))
	p.Sh("git reset -q --hard " + p.Base.Commit + ";" + point("aside"))
	wantMerge(box, Request{}, Conflicted)
}
