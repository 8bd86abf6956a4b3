package worktree

import (
	"cmp"
	"context"
	"os"
)

// Identity is who the user is to git. A field is empty where git has no setting.
type Identity struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Identity asks the user's git, within the repository, so that settings made
// for one folder or one remote count.
func (m *Mirror) Identity(ctx context.Context) (Identity, error) {
	user := git{dir: m.WorkDir(), asUser: true}
	if m.Source.Local {
		user = m.Source.user()
	}
	settings, err := user.settings(ctx, `^user\.(name|email)$`)
	return Identity{
		Name:  cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), settings["user.name"]),
		Email: cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), settings["user.email"], os.Getenv("EMAIL")),
	}, err
}
