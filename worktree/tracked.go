package worktree

import "context"

// Tracked lists the files that git tracks in a local source and in its submodules.
func (s Source) Tracked(ctx context.Context) ([]string, error) {
	out, err := s.user().output(ctx, "ls-files", "-z", "--cached", "--recurse-submodules")
	return fields(out), err
}

// Untracked lists the files of a local source that git neither tracks nor ignores.
func (s Source) Untracked(ctx context.Context) ([]string, error) {
	out, err := s.user().output(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return fields(out), err
}
