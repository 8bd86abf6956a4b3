package files

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// Export fills two empty folders with a layout's commit and nothing else, for a temporary container that mounts them
// as a sandbox's workspace and git directory. Submodules get their files, and Git LFS files stay pointers.
func Export(ctx context.Context, mirror *worktree.Mirror, layout worktree.Layout, workspace, gitDir safefs.Dir) error {
	commit := layout.Tree.Commit
	checkOut := func(from *worktree.Mirror, commit, dir, index string) error {
		if err := workspace.MkdirAll(dir); err != nil {
			return err
		}
		g := git.Repo{Dir: from.WorkDir(), WorkTree: filepath.Join(string(workspace), dir)}
		return g.WithIndex(filepath.Join(string(gitDir), index)).WithConfig("checkout.workers=0").
			Run(ctx, "read-tree", "--reset", "-u", commit)
	}
	if err := checkOut(mirror, commit, ".", "index"); err != nil {
		return err
	}
	var addEach func([]worktree.Submodule) error
	addEach = func(modules []worktree.Submodule) error {
		const index = "submodule-index"
		for _, module := range modules {
			err := checkOut(module.Mirror, module.Commit, module.Dir, index)
			if err := errors.Join(err, gitDir.RemoveAll(index)); err != nil {
				return err
			}
			if err := addEach(module.Nested); err != nil {
				return err
			}
		}
		return nil
	}
	if err := layout.WithSubmodules(ctx, mirror, addEach); err != nil {
		return err
	}
	settings := config.New()
	if format := git.FormatOf(commit); format != "sha1" {
		settings.Section("core").SetOption("repositoryformatversion", "1")
		settings.Section("extensions").SetOption("objectformat", format)
	}
	encoded, err := git.EncodeConfig(settings)
	shallow, unread := mirror.ShallowCommits()
	contents := map[string]File{
		"HEAD": {[]byte(commit + "\n"), 0o644}, "config": {encoded, 0o644},
		"objects/info/alternates": {[]byte(worktree.GuestObjects + "\n"), 0o644},
	}
	if shallow != nil {
		contents["shallow"] = File{shallow, 0o644}
	}
	return errors.Join(err, unread, Write(string(gitDir), contents), gitDir.MkdirAll("hooks"), gitDir.MkdirAll("refs"),
		workspace.WriteFile(".git", []byte(worktree.GuestGitFile), 0o644))
}
