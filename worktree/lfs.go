package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/safefs"
)

// fetchLFS replaces Git LFS pointers by their content, or says why it can't.
func (c Checkout) fetchLFS(ctx context.Context, layout Layout) error {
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
	if err := c.smudgeLFS(ctx, layout); err != nil {
		if ctx.Err() != nil {
			return err
		}
		report.Warn(stay+"%v", err)
	}
	return nil
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func (c Checkout) smudgeLFS(ctx context.Context, layout Layout) error {
	source := c.Mirror.Source
	storage, remote := filepath.Join(c.Mirror.WorkDir(), "lfs"), source.Location
	if filepath.IsAbs(remote) {
		remote = "file://" + remote
	}
	g := source.authorized(c.host()).
		withConfig("remote.source.url="+remote, "filter.lfs.process=git-lfs filter-process", "filter.lfs.clean=git-lfs clean -- %f").
		withEnv("GIT_LFS_FORCE_PROGRESS=1")
	if _, err := layout.Transfer.retry(ctx, g, transferAttempts, "lfs", "fetch", "source", layout.Tree.Commit); err != nil {
		return err
	}
	if err := g.run(ctx, "lfs", "checkout"); err != nil {
		return err
	}
	list, err := g.output(ctx, "lfs", "ls-files", "--long")
	if err != nil {
		return err
	}
	// The sandbox gets its own copies, so that it can check the files out again.
	return safefs.In(c.PrivateDir(), func(private *safefs.Root) error {
		for line := range strings.Lines(list) {
			id, _, _ := strings.Cut(line, " ")
			if !isObjectID(id) {
				return fmt.Errorf("git lfs ls-files printed %q", line)
			}
			name := path.Join("objects", id[:2], id[2:4], id)
			object, err := os.Open(filepath.Join(storage, name))
			if err != nil {
				return err
			}
			if err := errors.Join(private.Write("lfs/"+name, object, 0o644), object.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Tree) usesLFS(ctx context.Context) (used bool, err error) {
	var names []string
	for name, entry := range t.entries {
		if path.Base(name) == ".gitattributes" && entry.mode != modeGitlink {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return false, nil
	}
	err = t.readBlobs(ctx, names, func(_ string, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, largestSettingsFile))
		used = used || bytes.Contains(data, []byte("filter=lfs"))
		return err
	})
	return used, err
}
