package worktree

import (
	"cmp"
	"context"
	"os"

	"foundry/internal/git"
)

// Identity is who the user is to git. A field is empty where git has no setting.
type Identity struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Identity is the one that the user's git would choose in the repository, so that
// settings made for one folder or one remote count. Call it after Update.
func (m *Mirror) Identity(ctx context.Context) (who Identity, err error) {
	settings := m.settings
	if !m.Source.Local {
		settings, err = git.Repo{Dir: m.WorkDir(), AsUser: true}.Settings(ctx, identityKeys)
	}
	who.Name = cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), settings["author.name"], settings["user.name"])
	who.Email = cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), settings["author.email"], settings["user.email"],
		os.Getenv("EMAIL"))
	return who, err
}
