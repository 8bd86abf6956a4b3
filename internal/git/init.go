package git

import (
	"context"
	"strings"

	"foundry/internal/safefs"
)

// InitEmpty makes dir a repository with one empty commit.
func InitEmpty(ctx context.Context, dir string) error {
	g := Repo{Checkout: dir}
	if err := g.Run(ctx, "init", "--quiet", "--template=", "--initial-branch=main"); err != nil {
		return err
	}
	return g.Run(ctx, "commit", "--quiet", "--allow-empty", "--message=Start")
}

// InitBare makes a bare repository that git never prunes, whole or not at all. format names its hash function. If
// prepare is not nil, it gets the git directory before that is moved to dir.
func InitBare(ctx context.Context, dir, format string, prepare func(draft string) error) error {
	draft := dir + ".new"
	return safefs.WithScratch(draft, func() error {
		err := Repo{}.Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format, "--", draft)
		if err != nil {
			return err
		}
		err = EditConfig(draft, func(c *Config) {
			c.Section("gc").SetOption("auto", "0").
				SetOption("pruneExpire", "never").SetOption("worktreePruneExpire", "never")
			c.Section("maintenance").SetOption("auto", "false")
		})
		if err == nil && prepare != nil {
			err = prepare(draft)
		}
		if err != nil {
			return err
		}
		return safefs.Rename(draft, dir)
	})
}

// Borrow makes an object folder, if need be, and lets git find the objects of the lenders through it.
func Borrow(objects string, lenders ...string) error {
	parent, name := safefs.Split(objects)
	return parent.WriteFile(name+"/info/alternates", []byte(strings.Join(lenders, "\n")+"\n"), 0o644)
}

// JoinPacks joins a repository's packs once there are enough to slow git down. It keeps every object.
func JoinPacks(ctx context.Context, g Repo) error {
	const mostFiles = 150 // two or three for each pack
	packs, err := safefs.Dir(g.Dir).ReadDir("objects/pack")
	if err != nil || len(packs) <= mostFiles {
		return err
	}
	return g.Run(ctx, "repack", "--quiet", "-a", "-d", "-l", "--keep-unreachable", "--no-write-bitmap-index")
}
