package files

import (
	"context"
	"errors"
	"io"

	"foundry/internal/safefs"
	"foundry/worktree"
)

// ExportObjects gives a git directory that Export has filled the objects of its commit, and no history, for a temporary
// container that can't mount the mirror's.
func ExportObjects(ctx context.Context, mirror *worktree.Mirror, commit string, gitDir safefs.Dir) error {
	const packs = "objects/pack"
	err := errors.Join(gitDir.RemoveAll("objects/info/alternates"), gitDir.MkdirAll(packs),
		gitDir.WriteFile("shallow", []byte(commit+"\n"), 0o644))
	if err != nil {
		return err
	}
	g := mirror.Work()
	return g.Read(ctx, nil, func(objects io.Reader) error {
		return g.Pipe(ctx, objects, io.Discard, "pack-objects", "--quiet", string(gitDir)+"/"+packs+"/pack")
	}, "rev-list", "--objects", "--no-walk", commit)
}
