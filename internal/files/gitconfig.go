package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// GuestUserConfig renders the ~/.gitconfig of a sandbox.
func GuestUserConfig(
	who worktree.Identity, harmless worktree.UserSettings, lfs bool, repos worktree.AllowedRepos,
) ([]byte, error) {
	c := config.New()
	c.Section("user").SetOption("name", who.Name).SetOption("email", who.Email)
	// Docker Desktop shows shared folders as root's, whoever owns them.
	c.Section("safe").SetOption("directory", "*")
	c.Section("push").SetOption("autoSetupRemote", "true")
	// With no setting, git refuses to pull into a branch that has commits of its own.
	c.Section("pull").SetOption("rebase", "false")
	c.Section("init").SetOption("defaultBranch", "main")
	addSettings(c, harmless)
	addRewrites(c, repos)
	if lfs {
		c.Section("lfs").SetOption("locksverify", "false")
		c.Section("filter").Subsection("lfs").SetOption("process", "git-lfs filter-process").
			SetOption("clean", "git-lfs clean -- %f").SetOption("smudge", "git-lfs smudge -- %f").
			SetOption("required", "true")
	}
	return git.EncodeConfig(c)
}

func addRewrites(c *git.Config, repos worktree.AllowedRepos) {
	rewrites := repos.Rewrites()
	for _, https := range slices.Sorted(maps.Keys(rewrites)) {
		for _, other := range rewrites[https] {
			c.Section("url").Subsection(https).AddOption("insteadOf", other)
		}
	}
}

// config renders the git directory's own config.
func (d gitDir) config() ([]byte, error) {
	host, err := git.ReadConfig(d.mirror.WorkDir())
	if err != nil {
		return nil, err
	}
	c, source := config.New(), d.mirror.Source
	core := c.Section("core").SetOption("bare", "false").SetOption("logAllRefUpdates", "true")
	// What git found out about this file system holds inside too, but not in a volume.
	keys := []string{"repositoryformatversion"}
	if !d.checkout.InVolumes() {
		keys = append(keys, "filemode", "symlinks", "ignorecase")
	}
	for _, key := range keys {
		if host.Section("core").HasOption(key) {
			core.SetOption(key, host.Section("core").Option(key))
		}
	}
	if format := git.FormatOf(d.commit); format != "sha1" {
		c.Section("extensions").SetOption("objectformat", format)
	}
	if d.sparse != "" {
		core.SetOption("sparseCheckout", "true").SetOption("sparseCheckoutCone", "true")
	}
	if d.worktree != "" {
		core.SetOption("worktree", path.Join(worktree.GuestWorkspace, d.worktree))
		// `git submodule sync` brings back the spelling in .gitmodules.
		addRewrites(c, worktree.AllowedRepos{Origin: source})
	}
	if hooks, err := d.mirror.Settings.HooksFolder(source.Location); err != nil {
		return nil, err
	} else if hooks != "" {
		core.SetOption("hooksPath", hooks)
	}
	git.AddRemote(c, "origin", source.GuestURL())
	if d.worktree == "" {
		origin := c.Section("remote").Subsection("origin").RemoveOption("fetch")
		for _, spec := range source.FetchSpecs(d.target) {
			origin.AddOption("fetch", spec)
		}
	}
	for _, remote := range source.Remotes {
		git.AddRemote(c, remote.Name, source.Through(remote).GuestURL())
	}
	for _, branch := range []string{d.branch, d.originDefault()} {
		if d.onOrigin(branch) {
			c.Section("branch").Subsection(branch).SetOption("remote", "origin").SetOption("merge", git.Heads+branch)
		}
	}
	for _, module := range d.submodules {
		c.Section("submodule").Subsection(module.Name).
			SetOption("url", module.Mirror.Source.GuestURL()).SetOption("active", "true")
	}
	return git.EncodeConfig(c)
}

// userExcludes returns the patterns that the user's git ignores beside those of the repository. Without them an
// agent's `git add -A` would commit the files of the user's editor, or an included .env.
func userExcludes(ctx context.Context, m *worktree.Mirror) (patterns string, err error) {
	user, own := git.Repo{Dir: m.WorkDir(), AsUser: true}, ""
	if m.Source.Local {
		user = m.Source.Git()
		own, err = user.Output(ctx, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")
		if err != nil {
			return "", err
		}
	}
	global, err := user.Output(ctx, "config", "--path", "--default=", "core.excludesFile")
	if err != nil {
		return "", err
	}
	if home := os.Getenv("HOME"); global == "" && home != "" {
		global = filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
	}
	for _, file := range []string{global, own} {
		data, err := readExcludes(file)
		if err != nil {
			return "", fmt.Errorf("read your git's ignore patterns: %w", err)
		}
		if len(data) > 0 {
			// Git drops a byte order mark only at the start of a file.
			patterns += strings.TrimPrefix(string(data), "\ufeff") + "\n"
		}
	}
	return patterns, nil
}

// readExcludes reads a file of the user's own, which may be a symlink. One that is missing, or special as /dev/null
// is, holds no patterns.
func readExcludes(file string) (data []byte, err error) {
	const largest = 16 << 20
	if file, err = filepath.EvalSymlinks(cmp.Or(file, os.DevNull)); err == nil {
		data, err = safefs.ReadFile(file, largest)
	}
	if errors.Is(err, safefs.ErrUnsafe) {
		return nil, nil
	}
	return data, safefs.IgnoreMissing(err)
}
