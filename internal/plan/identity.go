package plan

import (
	"cmp"
	"context"
	"os/user"

	"foundry/worktree"
)

// findIdentity settles whom the sandbox's commits are by.
func (p *Plan) findIdentity(ctx context.Context) error {
	s := &p.Box.Settings
	who, err := p.Mirror.Identity(ctx)
	if err != nil || who.Name != "" && who.Email != "" {
		s.Identity = who
		return err
	}
	login := "dev"
	if account, err := user.Current(); err == nil {
		login = account.Username
	}
	s.Identity = worktree.Identity{Name: cmp.Or(who.Name, login), Email: cmp.Or(who.Email, login+"@localhost")}
	p.Box.Host.Report.Note("git has no user.name and user.email here, so commits are by %s <%s>", s.Identity.Name, s.Identity.Email)
	return nil
}
