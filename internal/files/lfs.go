package files

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// addLargeFiles has checkOut replace Git LFS pointers by their content, or says why it can't.
func (s seeder) addLargeFiles(ctx context.Context, checkOut func(context.Context) error) error {
	if used, err := s.layout.Tree.UsesLFS(ctx); err != nil || !used {
		return err
	}
	report := s.layout.Transfer.Report
	const stay = "the repository uses Git LFS, and its large files stay pointers: "
	if !s.layout.LFS || !git.HasLFS() {
		report.Warn(stay + "git-lfs must be installed both on the host and in the image")
		return nil
	}
	report.Step("Fetching Git LFS files")
	err := s.fetchLargeFiles(ctx)
	if err == nil {
		err = checkOut(ctx)
	}
	if err != nil && ctx.Err() == nil {
		report.Warn(stay+"%v", err)
		return nil
	}
	return err
}

func (s seeder) fetchLargeFiles(ctx context.Context) error {
	mirror, transfer := s.checkout.Mirror, s.layout.Transfer
	settings, err := s.layout.LFSSettings(ctx, mirror.Source)
	if err != nil {
		return err
	}
	// With no files and no commit at HEAD, git-lfs finds no .lfsconfig of its own accord.
	err = mirror.WithLock(ctx, transfer.Report, func() error {
		const unborn = "ref: " + git.Heads + "foundry-unborn\n"
		return state.WriteFile(filepath.Join(mirror.WorkDir(), "HEAD"), []byte(unborn), 0o644)
	})
	if err != nil {
		return err
	}
	g := mirror.Source.WithLogin(mirror.Work()).WithEnv("GIT_LFS_FORCE_PROGRESS=1").
		WithConfig(append(settings, "remote.source.url="+git.LFSURL(mirror.Source.Location))...)
	_, err = transfer.Run(ctx, g, git.Attempts, "lfs", "fetch", "source", s.layout.Tree.Commit)
	return err
}

func (s seeder) checkOutLargeFiles(ctx context.Context) error {
	c := s.checkout
	g := withLFSFilter(c.Mirror.Source.WithLogin(c.HostGit()))
	if err := g.Run(ctx, "lfs", "checkout"); err != nil {
		return err
	}
	return s.copyLargeFiles(ctx)
}

// SupplyLargeFiles implements Files.
func (s Shared) SupplyLargeFiles(ctx context.Context, layout worktree.Layout) error {
	from := seeder{s.Checkout, layout}
	return from.supplyLargeFiles(ctx, from.copyLargeFiles)
}

func (s seeder) supplyLargeFiles(ctx context.Context, give func(context.Context) error) error {
	if used, err := s.layout.Tree.UsesLFS(ctx); err != nil || !used {
		return err
	}
	if !git.HasLFS() {
		return errors.New("the host has no git-lfs")
	}
	// What was fetched before a failure is still of use.
	return errors.Join(s.fetchLargeFiles(ctx), give(ctx))
}

// listLargeFiles returns the size of each of the commit's objects that the mirror has, by its path in a git directory.
func (s seeder) listLargeFiles(ctx context.Context) (map[string]int64, error) {
	mirror, sizes := s.checkout.Mirror, map[string]int64{}
	list, err := mirror.Work().Output(ctx, "lfs", "ls-files", "--long", s.layout.Tree.Commit)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(list) {
		// A file's name may hold a newline, so not every line starts with an id.
		id, _, _ := strings.Cut(line, " ")
		if !git.IsLFSID(id) {
			continue
		}
		// What lfs.fetchexclude leaves out is missing.
		if whole, err := safefs.Dir(mirror.WorkDir()).Lstat(git.LFSPath(id)); err == nil {
			sizes[git.LFSPath(id)] = whole.Size()
		} else if safefs.IgnoreMissing(err) != nil {
			return nil, err
		}
	}
	return sizes, nil
}

// copyLargeFiles gives the sandbox its own copies, so that it can check the files out again.
func (s seeder) copyLargeFiles(ctx context.Context) error {
	c, store := s.checkout, safefs.Dir(s.checkout.SandboxGitDir())
	sizes, err := s.listLargeFiles(ctx)
	for name, size := range sizes {
		if had, missing := store.Lstat(name); err == nil && (missing != nil || had.Size() != size) {
			err = errors.Join(safefs.CopyFile(filepath.Join(c.Mirror.WorkDir(), name), store, name), context.Cause(ctx))
		}
	}
	return err
}
