package worktree

import "context"

// InitEmpty makes dir a repository with one empty commit.
func InitEmpty(ctx context.Context, dir string) error {
	g := git{checkout: dir}
	if err := g.run(ctx, "init", "--quiet", "--template=", "--initial-branch=main"); err != nil {
		return err
	}
	return g.run(ctx, "commit", "--quiet", "--allow-empty", "--message=Start")
}
