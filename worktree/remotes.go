package worktree

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// NamedRemote is a remote of the user's checkout, other than its origin.
type NamedRemote struct {
	Name string `json:"name"`
	// URL is a URL that holds no token, or an absolute path.
	URL string `json:"url"`
	// Push says that a sandbox may push there, under the push policy.
	Push bool `json:"push,omitempty"`
}

// namedRemotes reads the remotes from a checkout's settings. Pushes go to the one that the user's own go to by default
// and, where there is no origin, to any of them.
func namedRemotes(source Source, settings map[string]string) (remotes []NamedRemote) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		name, isURL := strings.CutSuffix(strings.TrimPrefix(key, "remote."), ".url")
		url := cleanOrigin(source.Location, settings[key])
		if !isURL || name == "origin" || url == source.Location || git.CheckBranch(name) != nil {
			continue
		}
		// In a spelling that foundry doesn't know, it can't tell a secret from the rest.
		if _, unknown := parseURL(url); unknown == nil || filepath.IsAbs(url) {
			push := !source.HasOrigin() || settings["remote.pushdefault"] == name
			remotes = append(remotes, NamedRemote{Name: name, URL: url, Push: push})
		}
	}
	return remotes
}

// HasOrigin reports whether pushes go elsewhere than to the source's own Location.
func (s Source) HasOrigin() bool { return s.Origin != s.Location }

// IsOwnOrigin reports whether a sandbox's origin is the user's checkout itself.
func (s Source) IsOwnOrigin() bool { return s.Local && !s.HasOrigin() }

// Through returns the source with one of its named remotes as its Origin.
func (s Source) Through(remote NamedRemote) Source {
	s.Origin, s.Remotes, s.remote = remote.URL, nil, remote
	return s
}

// WithToken returns the source as a machine without the user's git reaches it: over https, with a token.
func (s Source) WithToken(token string) Source {
	address := s.GuestURL()
	return Source{
		Location: address, Origin: address, Key: s.Key, Name: s.Name, remote: s.remote,
		// GitHub, GitLab and Gitea all take a token as the password of this user.
		login: basicLogin(address, "x-access-token", token),
	}
}

// withRemotes returns the source itself, and the source Through each named remote.
func (s Source) withRemotes() []Source {
	sources := []Source{s}
	for _, remote := range s.Remotes {
		sources = append(sources, s.Through(remote))
	}
	return sources
}

// RemoteName is what the user's checkout calls the source's Origin.
func (s Source) RemoteName() string { return cmp.Or(s.remote.Name, "origin") }

// Access is how the user's own git reaches a source's Origin.
type Access struct {
	PushURL  string
	settings []git.Setting
}

// For returns g with the user's config and logins.
func (a Access) For(g git.Repo) git.Repo { return g.WithSecrets(a.settings...) }

// Access finds what a local source's checkout knows beyond the user's global config: its own ssh command, helpers and
// headers, a push URL, a token in a URL. They are read anew each time, and never stored.
func (s Source) Access(ctx context.Context) (Access, error) {
	a := Access{PushURL: s.Origin}
	if s.login != nil {
		a.settings = append(a.settings, s.login())
	}
	if !s.Local || !s.HasOrigin() || !safefs.Exists(s.Location) {
		return a, nil
	}
	remote := "remote." + s.RemoteName()
	keys := `^(credential|http|url|ssh|protocol)\.|^core\.(sshcommand|askpass)$|^` +
		regexp.QuoteMeta(remote) + `\.(url|pushurl)$`
	global, err := git.Repo{AsUser: true}.Settings(ctx, keys)
	if err != nil {
		return a, err
	}
	own, err := s.Git().Settings(ctx, keys)
	sameOrigin, pushURL := false, ""
	for _, setting := range own {
		if at := slices.Index(global, setting); at >= 0 {
			global = slices.Delete(global, at, at+1)
			continue
		}
		switch setting.Key {
		case remote + ".url":
			sameOrigin = sameOrigin || cleanOrigin(s.Location, setting.Value) == s.Origin
		case remote + ".pushurl":
			pushURL = cleanOrigin(s.Location, setting.Value)
		}
		if !strings.HasPrefix(setting.Key, "remote.") {
			a.settings = append(a.settings, setting)
		} else if _, login, err := splitLogin(setting.Value); err == nil && login != nil {
			a.settings = append(a.settings, login())
		}
	}
	if sameOrigin && pushURL != "" {
		a.PushURL = pushURL
	}
	return a, err
}
