package git

import "context"

// InitEmpty makes dir a repository with one empty commit.
func InitEmpty(ctx context.Context, dir string) error {
	g := Repo{Checkout: dir}
	if err := g.Run(ctx, "init", "--quiet", "--template=", "--initial-branch=main"); err != nil {
		return err
	}
	return g.Run(ctx, "commit", "--quiet", "--allow-empty", "--message=Start")
}
