package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// gitDir describes a git directory for a sandbox: its own, or a submodule's within that. It is written as plain files,
// so that git on the host never has it open.
type gitDir struct {
	checkout worktree.Checkout
	// path and worktree are a submodule's places in the sandbox's git directory and in the workspace. A submodule holds
	// its own objects, where the top repository borrows the mirror's.
	path, worktree string

	mirror     *worktree.Mirror
	refs       worktree.RemoteRefs
	commit     string
	branch     string // empty for a detached HEAD
	target     string
	sparse     string
	excludes   string
	submodules []worktree.Submodule
}

// newGitDir describes the sandbox's own git directory, and makes its folder.
func newGitDir(ctx context.Context, c worktree.Checkout, commit, branch string) (d gitDir, err error) {
	d = gitDir{checkout: c, mirror: c.Mirror, refs: c.Mirror.Refs, commit: commit, branch: branch}
	d.excludes, err = userExcludes(ctx, c.Mirror)
	return d, errors.Join(err, d.top().Make(0o755))
}

// repairGitDir gives a restored checkout a git directory like the host's, if its own had been deleted.
func repairGitDir(ctx context.Context, c worktree.Checkout, branch string) error {
	if entries, err := safefs.Dir(c.SandboxGitDir()).ReadDir("."); err != nil || len(entries) > 0 {
		return err
	}
	commit, err := c.HostCommit()
	if err != nil {
		return err
	}
	d, err := newGitDir(ctx, c, commit, branch)
	if err != nil {
		return err
	}
	if d.refs, err = c.Mirror.LastRefs(); err != nil {
		return err
	}
	if c.Mirror.Settings, err = worktree.ReadUserSettings(ctx, c.Mirror.Source); err != nil {
		return err
	}
	if err := errors.Join(d.write(), d.addObjects(ctx, c.Mirror.Work(), "--local")); err != nil {
		return err
	}
	return d.addIndex(ctx, c.HostGit())
}

// switchToNewBranch puts a restored git directory on a new branch at its present commit, and leaves its index alone.
// No container may be running on it.
func switchToNewBranch(c worktree.Checkout, branch string) error {
	return safefs.In(c.SandboxGitDir(), func(root *safefs.Root) error {
		_, commit, err := git.ReadHead(root)
		if err != nil {
			return fmt.Errorf("its git directory can't be read: %w", err)
		}
		return startBranch(root, branch, commit)
	})
}

// startBranch points HEAD at a new branch, which has no commit yet unless it is given one.
func startBranch(gitDir *safefs.Root, branch, commit string) error {
	if git.IsObjectID(commit) {
		if err := gitDir.WriteFile(git.Heads+branch, []byte(commit+"\n"), 0o644); err != nil {
			return err
		}
	}
	return gitDir.WriteFile("HEAD", []byte("ref: "+git.Heads+branch+"\n"), 0o644)
}

func (d gitDir) top() safefs.Dir { return safefs.Dir(d.checkout.SandboxGitDir()) }

// write writes all but the objects and the index.
func (d gitDir) write() error {
	settings, err := d.config()
	if err != nil {
		return err
	}
	contents := map[string]string{
		"HEAD": d.commit + "\n", "config": string(settings), "packed-refs": d.packedRefs(), "info/exclude": d.excludes,
	}
	if d.branch != "" {
		contents["HEAD"], contents[git.Heads+d.branch] = "ref: "+git.Heads+d.branch+"\n", d.commit+"\n"
	}
	if d.worktree == "" {
		contents["objects/info/alternates"] = worktree.GuestObjects + "\n"
	}
	if branch := d.originDefault(); d.onOrigin(branch) {
		contents[git.Origin+"HEAD"] = "ref: " + git.Origin + branch + "\n"
	}
	if d.sparse != "" {
		contents[sparseFile] = conePatterns(d.sparse)
	}
	shallow, err := d.mirror.ShallowCommits()
	if shallow != nil {
		contents["shallow"] = string(shallow)
	}
	for name, content := range contents {
		err = cmp.Or(err, d.top().WriteFile(path.Join(d.path, name), []byte(content), 0o644))
	}
	for _, dir := range []string{"hooks", "objects/pack", git.Heads, git.Tags} {
		err = cmp.Or(err, d.top().MkdirAll(path.Join(d.path, dir)))
	}
	return err
}

func (d gitDir) originDefault() string { return cmp.Or(d.refs.OriginDefault, d.refs.Default) }

func (d gitDir) onOrigin(branch string) bool {
	if d.mirror.Source.HasOrigin() {
		return d.refs.IDs[git.Origin+branch] != ""
	}
	return d.refs.IDs[git.Heads+branch] != ""
}

// packedRefs gives the sandbox what a fresh clone has, the default branch included.
func (d gitDir) packedRefs() string {
	refs := d.refs.InClone(d.mirror.Source)
	for _, branch := range []string{d.refs.Default, d.refs.OriginDefault} {
		if id := d.refs.IDs[git.Heads+branch]; id != "" && branch != d.branch {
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

// withScratch gives use an empty folder of the host's. Git writes there, and never in the sandbox's git directory.
func (d gitDir) withScratch(use func(dir string) error) error {
	dir := filepath.Join(d.checkout.HostGitDir(), "foundry-scratch")
	return safefs.WithScratch(dir, func() error {
		if err := safefs.Dir(dir).Make(0o700); err != nil {
			return err
		}
		return use(dir)
	})
}

// addObjects packs what the commit reaches in repo.
func (d gitDir) addObjects(ctx context.Context, repo git.Repo, option string) error {
	packs := path.Join(d.path, "objects", "pack")
	return d.withScratch(func(dir string) error {
		err := repo.Pipe(ctx, strings.NewReader(d.commit+"\n"), nil,
			"pack-objects", "--revs", "--quiet", "--delta-base-offset", option, filepath.Join(dir, "pack"))
		if err := errors.Join(err, d.top().MkdirAll(packs)); err != nil {
			return err
		}
		made, err := safefs.Dir(dir).ReadDir(".")
		for _, file := range made {
			err = errors.Join(err, safefs.Dir(dir).Rename(file.Name(), d.top(), path.Join(packs, file.Name())))
		}
		return err
	})
}

// addIndex has g read the commit into a new index, with the options of `git read-tree`.
func (d gitDir) addIndex(ctx context.Context, g git.Repo, options ...string) error {
	return d.withScratch(func(dir string) error {
		index, args := filepath.Join(dir, "index"), slices.Concat([]string{"read-tree"}, options, []string{d.commit})
		if err := g.WithIndex(index).Run(ctx, args...); err != nil {
			return err
		}
		return safefs.CopyFile(index, d.top(), path.Join(d.path, "index"))
	})
}
