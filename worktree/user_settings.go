package worktree

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
)

// identityKeys match the settings that say who makes a commit and signs it. None names a program.
const identityKeys = `^(user|author|committer)\.(name|email)$|^user\.signingkey$|^gpg\.format$|^(commit|tag)\.gpgsign$`

const hooksKey = "core.hookspath"

// ReadSettings asks the user's git within a local source, so that what is set for that one folder counts.
func (m *Mirror) ReadSettings(ctx context.Context) error {
	m.settings = map[string]string{}
	if !m.Source.Local || safefs.IsMissing(m.Source.Location) {
		return nil
	}
	const keys = identityKeys + "|^" + hooksKey + "$"
	return m.Source.User().EachSetting(ctx, keys, func(scope, key, value string) {
		// foundry's own git runs with hooks turned off.
		if key != hooksKey || scope != "command" {
			m.settings[key] = value
		}
	})
}

// checkoutIdentity returns the stored identity settings of a local source that differ from those outside it.
func (m *Mirror) checkoutIdentity(ctx context.Context) (map[string]string, error) {
	inside, outside := map[string]string{}, map[string]string{}
	if len(m.settings) == 0 {
		return inside, nil
	}
	read := func(g git.Repo, into map[string]string) error {
		return g.EachSetting(ctx, identityKeys, func(scope, key, value string) {
			if scope != "command" {
				into[key] = value
			}
		})
	}
	err := errors.Join(read(m.Source.User(), inside), read(git.Repo{AsUser: true}, outside))
	maps.DeleteFunc(inside, func(key, value string) bool {
		other, set := outside[key]
		return set && other == value
	})
	return inside, err
}

// HooksFolder returns the folder of the checkout's hooks from its top, if they are among its files.
func (m *Mirror) HooksFolder() (string, error) {
	folder := m.settings[hooksKey]
	if rest, ok := strings.CutPrefix(folder, "~/"); ok {
		folder = filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(folder) {
		resolved, err := state.RealPath(folder)
		if err != nil || !state.Within(resolved, m.Source.Location) {
			return "", safefs.UnlessMissing(err)
		}
		folder = "." + strings.TrimPrefix(resolved, m.Source.Location)
	}
	if !filepath.IsLocal(folder) || state.Within("/"+filepath.Clean(folder), "/.git") {
		return "", nil
	}
	return filepath.Clean(folder), nil
}

// checkoutConfig is the file of work.git that holds what it takes over from a local source.
const checkoutConfig = "checkout.config"

// shareSettings gives the user's git in a worktree the identity and the remotes that it has in the checkout.
func (m *Mirror) shareSettings(ctx context.Context, report progress.Reporter) error {
	own, err := m.checkoutIdentity(ctx)
	if err != nil {
		return err
	}
	c := config.New()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		section, name, _ := strings.Cut(key, ".")
		c.Section(section).SetOption(name, own[key])
	}
	for _, remote := range m.Source.Remotes {
		git.AddRemote(c, remote.Name, remote.URL)
	}
	wanted, err := git.EncodeConfig(c)
	if err != nil {
		return err
	}
	present, err := safefs.Dir(m.WorkDir()).ReadFile(checkoutConfig, git.LargestConfig)
	if err := safefs.UnlessMissing(err); err != nil || bytes.Equal(present, wanted) {
		return err
	}
	return m.Locked(ctx, report, func() error {
		if err := git.RemoveIfStale(filepath.Join(m.WorkDir(), "config.lock")); err != nil {
			return err
		}
		earlier := regexp.QuoteMeta(checkoutConfig)
		if err := m.Work().Run(ctx, "config", "--replace-all", "include.path", checkoutConfig, earlier); err != nil {
			return err
		}
		return state.WriteFile(filepath.Join(m.WorkDir(), checkoutConfig), wanted, 0o644)
	})
}
