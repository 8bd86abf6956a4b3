package confine

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"foundry/internal/config"
	"foundry/internal/confine/files"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/state"
)

// homeStartups are what a login or git runs from the user's home, beside the names that are guarded at any depth.
const homeStartups = `.config/git .config/fish .config/nvim .config/autostart .config/systemd .config/environment.d
	.local/bin Library/LaunchAgents`

// homeCaches hold other projects' files, settings included, which their tools must be able to write.
const homeCaches = ".cache .npm .bun/install .cargo/registry .cargo/git .rustup .m2 .gradle go/pkg Library/Caches"

func literal(paths ...string) (patterns []files.Pattern) {
	for _, path := range paths {
		if filepath.IsAbs(path) {
			patterns = append(patterns, files.Pattern{Path: filepath.Clean(path)})
		}
	}
	return patterns
}

// unicodeForms covers both ways to encode an accent, which look the same and name two files on Linux.
func unicodeForms(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values([]string{text, norm.NFC.String(text), norm.NFD.String(text)})))
}

// fileRules joins the built-in rules, the config's, the settings file's and the flags'.
func (c *Executor) fileRules(levels []level) (files.Rules, error) {
	userHome, err := state.UserHome(os.Getenv)
	if err != nil {
		return files.Rules{}, err
	}
	rules, err := c.builtInRules(userHome)
	errs := []error{err}
	var given config.Filesystem
	if s := c.options.Settings; s != nil {
		given = s.Filesystem
		rules.DenyWrite = append(rules.DenyWrite, literal(s.File)...)
	} else {
		rules.AllowWrite = literal(c.Dir)
	}
	if c.options.Repo {
		repository, err := c.repository()
		if err != nil {
			return rules, err
		}
		rules.AllowWrite = append(rules.AllowWrite, repository...)
	}
	add := func(to *[]files.Pattern, top string, list []config.PathRule, more ...string) {
		for _, text := range more {
			list = append(list, config.PathRule{Text: text})
		}
		for _, rule := range list {
			base := hostpath.Base{Dir: c.Dir, Home: userHome}
			if rule.InRepository {
				base.Dir = top
			}
			for _, text := range unicodeForms(rule.Text) {
				pattern, err := files.Parse(text, base)
				if errs = append(errs, err); !slices.Contains(*to, pattern) {
					*to = append(*to, pattern)
				}
			}
		}
	}
	for _, l := range levels {
		configured := l.result.PathRules()
		add(&rules.DenyWrite, l.dir, configured.DenyWrite, slices.Concat(given.DenyWrite, c.options.DenyWrite)...)
		add(&rules.DenyRead, l.dir, configured.DenyRead, slices.Concat(given.DenyRead, c.options.DenyRead)...)
		add(&rules.AllowRead, l.dir, configured.AllowRead, slices.Concat(given.AllowRead, c.options.AllowRead)...)
		add(&rules.AllowWrite, l.dir, configured.AllowWrite, given.AllowWrite...)
	}
	for _, text := range c.options.AllowRead {
		if pattern, err := files.Parse(text, hostpath.Base{Dir: c.Dir, Home: userHome}); err == nil {
			if _, err := os.Stat(pattern.Path); err != nil {
				errs = append(errs, fault.New(fault.Usage, "--allow-read: %w", err))
			}
		}
	}
	for _, text := range c.options.AllowWrite {
		pattern, err := files.Parse(text, hostpath.Base{Dir: c.Dir, Home: userHome})
		_, missing := os.Stat(pattern.Path)
		if err == nil && missing != nil && !within(pattern.Path, rules.AllowWrite) {
			err = fault.New(fault.Usage, "--allow-write: %w", missing).
				Hint("make it first, or allow the folder that holds it")
		}
		rules.AllowWrite, errs = append(rules.AllowWrite, pattern), append(errs, err)
		if pattern.Glob == "" {
			rules.Lift = append(rules.Lift, pattern.Path)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return rules, err
	}
	for _, pattern := range rules.AllowWrite {
		if path, err := state.RealPath(pattern.Path); err == nil && isOwnRecord(c.home, path) {
			return rules, fault.New(fault.Refused,
				"%s holds foundry's own records, and a confined command may not write there", path).
				Hint("use a folder outside %s", c.home)
		}
	}
	return rules, nil
}

func isOwnRecord(home state.Home, path string) bool {
	return state.Within(path, string(home)) && !state.Within(filepath.Dir(path), home.Path("worktrees"))
}

func (c *Executor) builtInRules(userHome string) (files.Rules, error) {
	stores, err := hostpath.CredentialPaths(os.Getenv)
	secret := append(c.Config.Credentials.Files(), string(c.home))
	for _, store := range stores {
		secret = append(secret, store.Path)
	}
	rules := files.Rules{
		Secret:    literal(secret...),
		DenyRead:  literal(os.Getenv("XDG_RUNTIME_DIR"), "/run/secrets", "/etc/shadow", "/etc/ssl/private"),
		AllowRead: literal(c.binary),
		DenyWrite: literal(c.binary),
		// Other programs' new files turn up in the shared temp folders.
		Unsearched: []string{"/tmp", "/var/tmp", os.TempDir()},
		Git:        files.UserGitSettings(userHome, os.Getenv),
	}
	for name := range strings.FieldsSeq(homeStartups) {
		rules.Guarded = append(rules.Guarded, literal(filepath.Join(userHome, name))...)
	}
	for name := range strings.FieldsSeq(homeCaches) {
		rules.Unsearched = append(rules.Unsearched, filepath.Join(userHome, name))
	}
	// The user's config may name a program that foundry runs for a credential.
	for _, credential := range c.Config.Credentials {
		rules.DenyWrite = append(rules.DenyWrite, literal(credential.From.Command...)...)
	}
	return rules, err
}
