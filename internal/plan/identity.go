package plan

import (
	"cmp"
	"context"
	"os/user"

	"foundry/internal/progress"
	"foundry/worktree"
)

// findIdentity returns whom the sandbox's commits are by: the user, or else a name made from their login.
func findIdentity(ctx context.Context, mirror *worktree.Mirror, report progress.Reporter) (worktree.Identity, error) {
	who, err := mirror.Identity(ctx)
	if err != nil || who.Name != "" && who.Email != "" {
		return who, err
	}
	login := guestUser
	if account, err := user.Current(); err == nil {
		login = account.Username
	}
	who.Name, who.Email = cmp.Or(who.Name, login), cmp.Or(who.Email, login+"@localhost")
	report.Note("git has no user.name and user.email here, so commits are by %s <%s>", who.Name, who.Email)
	return who, nil
}
