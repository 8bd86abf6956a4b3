package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// Wanted is a commit or tree that the host wants from a sandbox, less what the Known ones reach.
type Wanted struct {
	ID    string
	Known []string
}

// revisions is the input for `git pack-objects --revs` and `git rev-list --stdin`.
func (w Wanted) revisions() io.Reader {
	lines := bytes.NewBufferString(w.ID + "\n")
	for _, known := range w.Known {
		if known != "" {
			lines.WriteString("^" + known + "\n")
		}
	}
	return lines
}

// Pack has the sandbox's git pack what is wanted, with further options, and hands that pack to consume.
func (w Wanted) Pack(ctx context.Context, inside git.Repo, consume func(io.Reader) error, options ...string) error {
	// The sandbox may have pruned what the host knows, and must then send all.
	shared := Wanted{ID: w.ID}
	for _, known := range w.Known {
		if err := inside.Run(ctx, "cat-file", "-e", known); err == nil {
			shared.Known = append(shared.Known, known)
		} else if !git.Failed(err) {
			return err
		}
	}
	// With a bitmap, git could leave out more than Quarantine.Check expects.
	args := []string{"pack-objects", "--revs", "--stdout", "--quiet", "--no-use-bitmap-index"}
	return inside.Read(ctx, shared.revisions(), consume, append(args, options...)...)
}

// IndexPack gives g a pack of a sandbox's commits, with git's object checks on.
func IndexPack(ctx context.Context, g git.Repo, pack io.Reader) error {
	const largest int64 = 4 << 30 // so that a sandbox can't fill the disk twice over
	return g.Pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", fmt.Sprint("--max-input-size=", largest))
}

// Quarantine is an object folder for what a sandbox sends, which no other git sees.
type Quarantine struct {
	// Repo writes to the quarantine, and also reads the objects of work.git.
	Repo   git.Repo
	dir    string
	mirror *Mirror
}

// NewQuarantine makes dir a quarantine. The caller removes it.
func NewQuarantine(mirror *Mirror, dir string) (Quarantine, error) {
	return Quarantine{mirror.Work().WithObjects(dir), dir, mirror}, git.Borrow(dir, mirror.WorkObjects())
}

// Check makes sure that all that is wanted lies in the quarantine's packs or is the source's, and that its files can
// be listed. Every sandbox's commits are in work.git, so finding an object there doesn't show whose it is.
func (q Quarantine) Check(ctx context.Context, wanted Wanted) error {
	needed, err := q.Repo.OutputWith(ctx, wanted.revisions(), "rev-list", "--objects", "--no-object-names", "--stdin")
	if err == nil && needed != "" {
		err = q.checkSent(ctx, needed)
	}
	if err != nil {
		return err
	}
	return git.CheckTreeSize(ctx, q.Repo, wanted.ID)
}

// checkSent looks ids up in an object folder that has only the quarantine's packs and the source's objects.
func (q Quarantine) checkSent(ctx context.Context, ids string) error {
	sent := filepath.Join(q.dir, "sent")
	err := errors.Join(git.Borrow(sent, q.mirror.ObjectsDir()),
		safefs.In(sent, func(root *safefs.Root) error { return root.Symlink("pack", "../pack") }))
	if err != nil {
		return err
	}
	found, err := q.mirror.Work().WithObjects(sent).
		OutputWith(ctx, strings.NewReader(ids+"\n"), "cat-file", "--buffer", "--batch-check=%(objectname)")
	if before, _, lacking := strings.Cut(found, " missing"); err == nil && lacking {
		id := before[strings.LastIndexByte(before, '\n')+1:]
		return fmt.Errorf("its work needs the object %.10s, which it did not send", id)
	}
	return err
}
