package files

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// addLargeFiles replaces Git LFS pointers by their content, or says why it can't.
func (s seeder) addLargeFiles(ctx context.Context) error {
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
		err = s.checkOutLargeFiles(ctx)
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
	g := c.Mirror.Source.WithLogin(c.HostGit()).
		WithConfig("filter.lfs.process=git-lfs filter-process", "filter.lfs.clean=git-lfs clean -- %f")
	if err := g.Run(ctx, "lfs", "checkout"); err != nil {
		return err
	}
	list, err := g.Output(ctx, "lfs", "ls-files", "--long")
	if err != nil {
		return err
	}
	// The sandbox gets its own copies, so that it can check the files out again.
	copied := map[string]bool{}
	for line := range strings.Lines(list) {
		// A file's name may hold a newline, so not every line starts with an id.
		id, _, _ := strings.Cut(line, " ")
		if !git.IsLFSID(id) || copied[id] {
			continue
		}
		copied[id] = true
		name := git.LFSPath(id)
		err := safefs.CopyFile(filepath.Join(c.Mirror.WorkDir(), name), safefs.Dir(c.SandboxGitDir()), name)
		// What lfs.fetchexclude leaves out is missing.
		if err := errors.Join(safefs.IgnoreMissing(err), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}
