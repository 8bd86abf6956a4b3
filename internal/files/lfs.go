package files

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/hostprogram"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// fetchLFS replaces Git LFS pointers by their content, or says why it can't.
func fetchLFS(ctx context.Context, c worktree.Checkout, layout worktree.Layout, private *safefs.Root) error {
	used, err := git.UsesLFS(ctx, layout.Tree)
	if err != nil || !used {
		return err
	}
	report := layout.Transfer.Report
	const stay = "the repository uses Git LFS, and its large files stay pointers: "
	if !layout.LFS || !onPath("git-lfs") {
		report.Warn(stay + "git-lfs must be installed both on the host and in the image")
		return nil
	}
	report.Step("Fetching Git LFS files")
	if err := smudgeLFS(ctx, c, layout, private); err != nil {
		if ctx.Err() != nil {
			return err
		}
		report.Warn(stay+"%v", err)
	}
	return nil
}

func onPath(program string) bool {
	_, err := hostprogram.LookPath(program)
	return err == nil
}

func smudgeLFS(ctx context.Context, c worktree.Checkout, layout worktree.Layout, private *safefs.Root) error {
	source := c.Mirror.Source
	settings, err := c.Mirror.LfsSettings(ctx, layout)
	if err != nil {
		return err
	}
	// With no files and no commit at HEAD, git-lfs finds no .lfsconfig of its own accord.
	if err := c.Mirror.Locked(ctx, layout.Transfer.Report, func() error {
		const unborn = "ref: " + git.Heads + "foundry-unborn\n"
		return state.WriteFile(filepath.Join(c.Mirror.WorkDir(), "HEAD"), []byte(unborn), 0o644)
	}); err != nil {
		return err
	}
	fetch := source.Authorized(c.Mirror.Work()).WithEnv("GIT_LFS_FORCE_PROGRESS=1").
		WithConfig(append(settings, "remote.source.url="+git.LfsURL(source.Location))...)
	_, err = layout.Transfer.Retry(ctx, fetch, git.TransferAttempts, "lfs", "fetch", "source", layout.Tree.Commit)
	if err != nil {
		return err
	}
	g := source.Authorized(c.HostGit()).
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
		if !git.IsLargeFileID(id) || copied[id] {
			continue
		}
		copied[id] = true
		object, err := safefs.Dir(c.Mirror.WorkDir()).Open(git.LfsName(id))
		if err == nil {
			err = errors.Join(private.Write(git.LfsName(id), object, 0o644), object.Close())
		}
		// What lfs.fetchexclude leaves out is missing.
		if err := errors.Join(safefs.UnlessMissing(err), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}
