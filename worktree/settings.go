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

// UserSettings are settings of the user's git, by their keys. Some hold logins, so a sandbox gets only chosen ones.
type UserSettings map[string]string

// identityKeys match the settings that say who makes a commit and signs it. None names a program.
const identityKeys = `^(user|author|committer)\.(name|email)$|^user\.signingkey$|^gpg\.format$|^(commit|tag)\.gpgsign$`

const hooksKey = "core.hookspath"

// ReadUserSettings asks the user's git within a local source, so that what is set for that one folder counts.
func ReadUserSettings(ctx context.Context, source Source) (UserSettings, error) {
	if !source.Local || !safefs.Exists(source.Location) {
		return nil, nil
	}
	return userSettings(ctx, source.Git())
}

func userSettings(ctx context.Context, g git.Repo) (UserSettings, error) {
	settings, err := g.Settings(ctx, ".")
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

// Identity is the one that git would choose with these settings.
func (s UserSettings) Identity() Identity {
	return Identity{
		Name:  cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), s["author.name"], s["user.name"]),
		Email: cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), s["author.email"], s["user.email"], os.Getenv("EMAIL")),
	}
}

// UserSettings are those of the user's git in the repository, so that what is set for one folder or one remote counts.
// The mirror must exist.
func (m *Mirror) UserSettings(ctx context.Context) (UserSettings, error) {
	switch {
	case m.Settings != nil:
		return m.Settings, nil
	case m.Source.Local && safefs.Exists(m.Source.Location):
		return ReadUserSettings(ctx, m.Source)
	}
	return userSettings(ctx, git.Repo{Dir: m.WorkDir(), AsUser: true})
}

// checkoutConfig is the file of work.git that holds what it takes over from a local source.
const checkoutConfig = "checkout.config"

// shareSettings gives the user's git in a worktree the identity and the remotes that it has in the checkout.
func (u updater) shareSettings(ctx context.Context) error {
	m, c := u.mirror, config.New()
	if slices.ContainsFunc(slices.Collect(maps.Keys(m.Settings)), regexp.MustCompile(identityKeys).MatchString) {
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

// HostGitPaths lists the files and folders on this machine that git obeys when it works with the source. Whoever can
// write one can make it run a program. Some may not exist.
func (s Source) HostGitPaths(ctx context.Context) ([]string, error) {
	var paths []string
	for _, repo := range []string{s.Location, s.Origin} {
		if !filepath.IsAbs(repo) {
			continue
		}
		paths = append(paths, filepath.Join(repo, ".git"))
		switch dir := safefs.Dir(repo); {
		case dir.Exists(".git"):
			user := git.Repo{Checkout: repo, AsUser: true}
			common, err := CommonDir(ctx, user)
			if git.Said(err, "not a git repository") {
				continue
			} else if err != nil {
				return nil, err
			}
			files, err := configFiles(ctx, user)
			if err != nil {
				return nil, err
			}
			paths = append(append(paths, common), files...)
		case dir.Exists("objects"):
			paths = append(paths, repo)
		}
	}
	return paths, nil
}

// UserConfigPaths lists where the user's git looks for settings, whether or not there are any yet.
func UserConfigPaths(ctx context.Context) ([]string, error) {
	home, err := state.UserHome(os.Getenv)
	if err != nil {
		return nil, err
	}
	paths, err := configFiles(ctx, git.Repo{AsUser: true})
	for _, path := range []string{
		filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config/git/config"), "/etc/gitconfig",
		os.Getenv("GIT_CONFIG_GLOBAL"), os.Getenv("GIT_CONFIG_SYSTEM"),
		filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "git/config"),
	} {
		if filepath.IsAbs(path) && path != os.DevNull {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// configFiles lists the files that g takes settings from, and those that they would include.
func configFiles(ctx context.Context, g git.Repo) ([]string, error) {
	home, err := state.UserHome(os.Getenv)
	if err != nil {
		return nil, err
	}
	out, err := g.Output(ctx, "config", "--list", "--show-origin", "-z")
	var files []string
	for entries := git.Fields(out); len(entries) >= 2; entries = entries[2:] {
		file, isFile := strings.CutPrefix(entries[0], "file:")
		if !isFile {
			continue
		}
		file = resolveFrom(g.Checkout, home, file)
		files = append(files, file)
		key, value, _ := strings.Cut(entries[1], "\n")
		if key == "include.path" || strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path") {
			files = append(files, resolveFrom(filepath.Dir(file), home, value))
		}
	}
	return files, err
}

func resolveFrom(dir, home, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join("/", dir, path)
}
