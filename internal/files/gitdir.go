package files

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// gitDir describes a git directory for the sandbox. It is written as plain
// files, so that git on the host never has it open.
type gitDir struct {
	path       string // from the top of the private git directory
	mirror     *worktree.Mirror
	listing    worktree.RemoteRefs
	commit     string
	branch     string // empty for a detached HEAD
	sparse     string
	excludes   string
	submodules []worktree.Submodule
	// mountedAt is a submodule's place in the workspace. Its directory holds
	// its own objects, where the top one borrows the mirror's.
	mountedAt string
}

func (p gitDir) render(root *safefs.Root) error {
	settings, err := p.config()
	if err != nil {
		return err
	}
	files := map[string]string{"HEAD": p.commit + "\n", "config": string(settings), "packed-refs": p.packedRefs(), "info/exclude": p.excludes}
	if p.branch != "" {
		files["HEAD"] = "ref: " + git.Heads + p.branch + "\n"
		files[git.Heads+p.branch] = p.commit + "\n"
	}
	if p.mountedAt == "" {
		files["objects/info/alternates"] = worktree.GuestObjects + "\n"
	}
	if branch := p.originDefault(); p.onOrigin(branch) {
		files[git.OriginRefs+"HEAD"] = "ref: " + git.OriginRefs + branch + "\n"
	}
	if p.sparse != "" {
		files["info/sparse-checkout"] = conePatterns(p.sparse)
	}
	if boundary, err := p.mirror.ShallowBoundary(); err != nil {
		return err
	} else if boundary != nil {
		files["shallow"] = string(boundary)
	}
	for name, content := range files {
		if err := root.WriteFile(path.Join(p.path, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	for _, dir := range []string{"hooks", "objects/pack", git.Heads, git.Tags} {
		if err := root.MkdirAll(path.Join(p.path, dir)); err != nil {
			return err
		}
	}
	return nil
}

func (p gitDir) originDefault() string {
	return cmp.Or(p.listing.OriginDefault, p.listing.Default)
}

func (p gitDir) onOrigin(branch string) bool {
	namespace := git.Heads
	if p.mirror.Source.HasOwnOrigin() {
		namespace = git.OriginRefs
	}
	return p.listing.IDs[namespace+branch] != ""
}

// packedRefs gives the sandbox what a fresh clone has, the default branch included.
func (p gitDir) packedRefs() string {
	listing := p.listing
	refs := listing.CloneRefs(p.mirror.Source)
	for _, branch := range []string{listing.Default, listing.OriginDefault} {
		if id := listing.IDs[git.Heads+branch]; id != "" && branch != p.branch {
			refs[git.Heads+branch] = id
		}
	}
	var out strings.Builder
	out.WriteString("# pack-refs with: sorted \n")
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		out.WriteString(refs[name] + " " + name + "\n")
	}
	return out.String()
}

func (p gitDir) config() ([]byte, error) {
	host, err := git.ReadConfig(filepath.Join(p.mirror.WorkDir(), "config"))
	if err != nil {
		return nil, err
	}
	c := config.New()
	core := c.Section("core").SetOption("bare", "false").SetOption("logAllRefUpdates", "true")
	// What git found out about this file system holds inside too.
	for _, key := range []string{"repositoryformatversion", "filemode", "symlinks", "ignorecase"} {
		if host.Section("core").HasOption(key) {
			core.SetOption(key, host.Section("core").Option(key))
		}
	}
	if format := git.FormatOf(p.commit); format != "sha1" {
		c.Section("extensions").SetOption("objectformat", format)
	}
	if p.sparse != "" {
		core.SetOption("sparseCheckout", "true").SetOption("sparseCheckoutCone", "true")
	}
	if p.mountedAt != "" {
		core.SetOption("worktree", path.Join(worktree.GuestWorkspace, p.mountedAt))
		// `git submodule sync` brings back the spelling in .gitmodules.
		addRewrites(c, worktree.AllowedRepos{Origin: p.mirror.Source})
	}
	if hooks, err := p.mirror.HooksFolder(); err != nil {
		return nil, err
	} else if hooks != "" {
		core.SetOption("hooksPath", hooks)
	}
	git.AddRemote(c, "origin", p.mirror.Source.GuestURL())
	for _, remote := range p.mirror.Source.Remotes {
		git.AddRemote(c, remote.Name, p.mirror.Source.Through(remote).GuestURL())
	}
	for _, branch := range []string{p.branch, p.originDefault()} {
		if p.onOrigin(branch) {
			c.Section("branch").Subsection(branch).SetOption("remote", "origin").SetOption("merge", git.Heads+branch)
		}
	}
	for _, module := range p.submodules {
		c.Section("submodule").Subsection(module.Name).
			SetOption("url", module.Mirror.Source.GuestURL()).SetOption("active", "true")
	}
	return git.EncodeConfig(c)
}
