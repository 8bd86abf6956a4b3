package worktree

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// Access is how the user's own git reaches a source's origin.
type Access struct {
	User    git.Repo
	PushURL string
}

// In returns g with the user's config and logins.
func (a Access) In(g git.Repo) git.Repo {
	g.AsUser = true
	return g.WithEnv(a.User.Env...)
}

// UserAccess adds what a local source's checkout knows beyond the user's global
// config: its own ssh command, helpers and headers, a push URL, a token in a URL.
// They are read anew each time, and passed on in the environment.
func (s Source) UserAccess(ctx context.Context) (Access, error) {
	a := Access{User: git.Repo{AsUser: true}, PushURL: s.Origin}
	if !s.Local || !s.HasOwnOrigin() || safefs.IsMissing(s.Location) {
		return a, nil
	}
	remote := "remote." + s.RemoteName()
	transport := `^(credential|http|url|ssh|protocol)\.|^core\.(sshcommand|askpass)$|^` +
		regexp.QuoteMeta(remote) + `\.(url|pushurl)$`
	var lists [2][]string
	for i, g := range []git.Repo{a.User, s.User()} {
		out, err := g.Output(ctx, "config", "--null", "--get-regexp", transport)
		if err != nil && !git.ExitedWith(err, 1) {
			return a, err
		}
		lists[i] = git.Fields(out)
	}
	global, own := lists[0], lists[1]
	var settings [][2]string
	sameOrigin, pushURL := false, ""
	for _, entry := range own {
		if at := slices.Index(global, entry); at >= 0 {
			global = slices.Delete(global, at, at+1)
			continue
		}
		key, value, valued := strings.Cut(entry, "\n")
		switch {
		case !valued:
			value = "true"
		case key == remote+".url":
			sameOrigin = sameOrigin || cleanOrigin(s.Location, value) == s.Origin
		case key == remote+".pushurl":
			pushURL = cleanOrigin(s.Location, value)
		}
		if !strings.HasPrefix(key, "remote.") {
			settings = append(settings, [2]string{key, value})
		} else if clean, login, err := splitLogin(value); err == nil && login != nil {
			settings = append(settings, [2]string{"http." + clean + ".extraHeader", login()})
		}
	}
	if sameOrigin && pushURL != "" {
		a.PushURL = pushURL
	}
	a.User = a.User.WithHiddenConfig(settings...)
	return a, nil
}
