package files

import (
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/git"
	"foundry/worktree"
)

// GuestUserConfig renders the ~/.gitconfig of a sandbox.
func GuestUserConfig(who worktree.Identity, lfs bool, reach worktree.AllowedRepos) ([]byte, error) {
	c := config.New()
	c.Section("user").SetOption("name", who.Name).SetOption("email", who.Email)
	// Docker Desktop shows shared folders as root's, whoever owns them.
	c.Section("safe").SetOption("directory", "*")
	c.Section("push").SetOption("autoSetupRemote", "true")
	c.Section("init").SetOption("defaultBranch", "main")
	addRewrites(c, reach)
	if lfs {
		c.Section("lfs").SetOption("locksverify", "false")
		c.Section("filter").Subsection("lfs").SetOption("process", "git-lfs filter-process").
			SetOption("clean", "git-lfs clean -- %f").SetOption("smudge", "git-lfs smudge -- %f").SetOption("required", "true")
	}
	return git.EncodeConfig(c)
}

func addRewrites(c *git.Config, reach worktree.AllowedRepos) {
	rewrites := reach.Rewrites()
	for _, https := range slices.Sorted(maps.Keys(rewrites)) {
		for _, other := range rewrites[https] {
			c.Section("url").Subsection(https).AddOption("insteadOf", other)
		}
	}
}
