package worktree

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// UserSettings are those settings of the user's git in a local source that a sandbox takes over, by their keys.
type UserSettings map[string]string

// identityKeys match the settings that say who makes a commit and signs it. None names a program.
const identityKeys = `^(user|author|committer)\.(name|email)$|^user\.signingkey$|^gpg\.format$|^(commit|tag)\.gpgsign$`

const hooksKey = "core.hookspath"

// ReadUserSettings asks the user's git within a local source, so that what is set for that one folder counts.
func ReadUserSettings(ctx context.Context, source Source) (UserSettings, error) {
	if !source.Local || !safefs.Exists(source.Location) {
		return nil, nil
	}
	settings, err := source.Git().Settings(ctx, identityKeys+"|^"+hooksKey+"$")
	// Foundry's own git turns hooks off on its command line.
	isFoundrys := func(s git.Setting) bool { return s.Key == hooksKey && onCommandLine(s) }
	return git.Values(slices.DeleteFunc(settings, isFoundrys)), err
}

func onCommandLine(s git.Setting) bool { return s.Scope == "command" }

// HooksFolder returns the folder of the checkout's hooks, from its top, if they are among its files.
func (s UserSettings) HooksFolder(top string) (string, error) {
	folder := s[hooksKey]
	if rest, ok := strings.CutPrefix(folder, "~/"); ok {
		folder = filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(folder) {
		resolved, err := state.RealPath(folder)
		if err != nil || !state.Within(resolved, top) {
			return "", safefs.IgnoreMissing(err)
		}
		folder = "." + strings.TrimPrefix(resolved, top)
	}
	if !filepath.IsLocal(folder) || state.Within("/"+filepath.Clean(folder), "/.git") {
		return "", nil
	}
	return filepath.Clean(folder), nil
}

// Identity is who the user is to git. A field is empty where git has no setting.
type Identity struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Identity is the one that the user's git would choose in the repository, so that settings made for one folder or one
// remote count. Call it after Update.
func (m *Mirror) Identity(ctx context.Context) (Identity, error) {
	values := m.Settings
	if !m.Source.Local {
		settings, err := git.Repo{Dir: m.WorkDir(), AsUser: true}.Settings(ctx, identityKeys)
		if err != nil {
			return Identity{}, err
		}
		values = git.Values(settings)
	}
	return Identity{
		Name:  cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), values["author.name"], values["user.name"]),
		Email: cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), values["author.email"], values["user.email"], os.Getenv("EMAIL")),
	}, nil
}

// checkoutConfig is the file of work.git that holds what it takes over from a local source.
const checkoutConfig = "checkout.config"

// shareSettings gives the user's git in a worktree the identity and the remotes that it has in the checkout.
func (u updater) shareSettings(ctx context.Context) error {
	m, c := u.mirror, config.New()
	if len(m.Settings) > 0 {
		if err := addOwnIdentity(ctx, c, m.Source); err != nil {
			return err
		}
	}
	for _, remote := range m.Source.Remotes {
		git.AddRemote(c, remote.Name, remote.URL)
	}
	wanted, err := git.EncodeConfig(c)
	if err != nil {
		return err
	}
	present, err := safefs.Dir(m.WorkDir()).ReadFile(checkoutConfig, git.LargestConfig)
	if err := safefs.IgnoreMissing(err); err != nil || bytes.Equal(present, wanted) {
		return err
	}
	return m.WithLock(ctx, u.transfer.Report, func() error {
		if err := git.RemoveStaleLock(filepath.Join(m.WorkDir(), "config")); err != nil {
			return err
		}
		earlier := regexp.QuoteMeta(checkoutConfig)
		if err := m.Work().Run(ctx, "config", "--replace-all", "include.path", checkoutConfig, earlier); err != nil {
			return err
		}
		return state.WriteFile(filepath.Join(m.WorkDir(), checkoutConfig), wanted, 0o644)
	})
}

// addOwnIdentity adds the stored identity settings of a local source that differ from those outside it.
func addOwnIdentity(ctx context.Context, c *git.Config, source Source) error {
	var stored [2]map[string]string
	for i, g := range []git.Repo{source.Git(), {AsUser: true}} {
		settings, err := g.Settings(ctx, identityKeys)
		if err != nil {
			return err
		}
		stored[i] = git.Values(slices.DeleteFunc(settings, onCommandLine))
	}
	inside, outside := stored[0], stored[1]
	for _, key := range slices.Sorted(maps.Keys(inside)) {
		if other, set := outside[key]; !set || other != inside[key] {
			section, name, _ := strings.Cut(key, ".")
			c.Section(section).SetOption(name, inside[key])
		}
	}
	return nil
}
