package plan

import (
	"context"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
)

// restrict refuses what choose has found, if a Restricted request may not have it.
func (b *base) restrict(ctx context.Context) (err error) {
	name := b.mirror.Source.Name
	switch from := b.request.From; {
	case !b.request.Restricted:
	case b.mirror.Refs.Branch(b.branch) != "":
		return fault.New(fault.Exists, "%s already has a branch %s", name, b.branch).
			Hint("choose a new name, and give that branch as the base")
	case from != "" && from != "HEAD":
		// The mirror's own HEAD is not the source's.
		if steps, ok := strings.CutPrefix(b.commit, "HEAD"); ok && strings.Trim(steps, "~^0123456789") == "" {
			b.commit = b.mirror.Refs.Head + steps
		}
		if b.commit, err = b.mirror.Upstream().Commit(ctx, b.commit); err == nil && b.commit == "" {
			return fault.New(fault.NotFound, "%s has no branch or tag %q, and none has such a commit", name, from)
		}
	}
	return err
}

// settingsTree returns the commit that the project's settings are read from, and notes it if that is not the base.
func (p *Plan) settingsTree(ctx context.Context) (*git.Tree, error) {
	b := p.base
	if !p.Request.Restricted || b.commit == b.mirror.Refs.Head {
		return b.tree, nil
	}
	head, err := b.mirror.Commit(ctx, "HEAD", b.transfer)
	if err != nil {
		return nil, err
	}
	p.Box.ProjectCommit = head
	return b.mirror.Tree(ctx, head)
}
