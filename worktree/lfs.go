package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/hostprogram"
	"foundry/internal/safefs"
	"foundry/state"
)

// fetchLFS replaces Git LFS pointers by their content, or says why it can't.
func (c Checkout) fetchLFS(ctx context.Context, layout Layout, private *safefs.Root) error {
	used, err := layout.Tree.usesLFS(ctx)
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
	if err := c.smudgeLFS(ctx, layout, private); err != nil {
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

func (c Checkout) smudgeLFS(ctx context.Context, layout Layout, private *safefs.Root) error {
	source := c.Mirror.Source
	settings, err := c.Mirror.lfsSettings(ctx, layout)
	if err != nil {
		return err
	}
	// With no files and no commit at HEAD, git-lfs finds no .lfsconfig of its own accord.
	if err := c.Mirror.locked(ctx, layout.Transfer.Report, func() error {
		const unborn = "ref: " + heads + "foundry-unborn\n"
		return state.WriteFile(filepath.Join(c.Mirror.WorkDir(), "HEAD"), []byte(unborn), 0o644)
	}); err != nil {
		return err
	}
	fetch := source.authorized(c.Mirror.work()).withEnv("GIT_LFS_FORCE_PROGRESS=1").
		withConfig(append(settings, "remote.source.url="+lfsURL(source.Location))...)
	_, err = layout.Transfer.retry(ctx, fetch, transferAttempts, "lfs", "fetch", "source", layout.Tree.Commit)
	if err != nil {
		return err
	}
	g := source.authorized(c.host()).
		withConfig("filter.lfs.process=git-lfs filter-process", "filter.lfs.clean=git-lfs clean -- %f")
	if err := g.run(ctx, "lfs", "checkout"); err != nil {
		return err
	}
	list, err := g.output(ctx, "lfs", "ls-files", "--long")
	if err != nil {
		return err
	}
	// The sandbox gets its own copies, so that it can check the files out again.
	copied := map[string]bool{}
	for line := range strings.Lines(list) {
		// A file's name may hold a newline, so not every line starts with an id.
		id, _, _ := strings.Cut(line, " ")
		if !isLargeFileID(id) || copied[id] {
			continue
		}
		copied[id] = true
		object, err := safefs.Dir(c.Mirror.WorkDir()).Open(lfsName(id))
		if err == nil {
			err = errors.Join(private.Write(lfsName(id), object, 0o644), object.Close())
		}
		// What lfs.fetchexclude leaves out is missing.
		if err := errors.Join(unlessMissing(err), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) usesLFS(ctx context.Context) (bool, error) {
	const mostRead = 64 << 20
	names := map[string]string{} // by id, since a small tree can hold one file a million times
	for name, entry := range t.entries {
		if path.Base(name) == ".gitattributes" && entry.mode != modeGitlink {
			names[entry.id] = name
		}
	}
	if len(names) == 0 {
		return false, nil
	}
	used, left := false, int64(mostRead)
	err := t.readBlobs(ctx, slices.Sorted(maps.Values(names)), func(_ string, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, left+1))
		if left -= int64(len(data)); left < 0 {
			return fmt.Errorf("the .gitattributes files together are larger than the limit of %d MiB", mostRead>>20)
		}
		used = used || bytes.Contains(data, []byte("filter=lfs"))
		return err
	})
	return used, err
}
