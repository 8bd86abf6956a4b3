package files

import (
	"context"
	"fmt"
	"path"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/internal/timing"
	"foundry/worktree"
)

// Seed implements Files. The volumes get the mirror's packs, and the image's git checks the commit out. All that goes
// on top of that is made ready on the host, as for shared folders.
func (v Volume) Seed(ctx context.Context, seed Seed) error {
	defer timing.Step(ctx, "check out")()
	v.Checkout.Mirror = seed.Mirror
	return v.withStaging(func(staged Shared) error {
		return v.withHelper(func(helper Helper) error { return v.seed(ctx, seed, staged, helper) })
	})
}

func (v Volume) seed(ctx context.Context, seed Seed, staged Shared, helper Helper) error {
	var replaced []string
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return v.sendObjects(inner, helper) })
	group.Go(func() (err error) {
		// With no files at hand, git takes the attributes of the uncommitted ones from the index.
		if seed.Dirty {
			err = staged.Checkout.HostGit().Run(inner, "read-tree", seed.Layout.Tree.Commit)
		}
		if err == nil {
			replaced, err = staged.seed(inner, seed, stageLayout)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	request := fileops.UnpackRequest{GitFile: worktree.GuestGitFile}
	if err := send(ctx, helper, request, stagedGitDir(staged)); err != nil {
		return err
	}
	if err := v.checkOut(ctx, helper, seed.Layout); err != nil {
		return err
	}
	request = fileops.UnpackRequest{Remove: snapshot.PathsOf(replaced...)}
	if err := send(ctx, helper, request, stagedFiles(staged), stagedHome(staged)); err != nil {
		return err
	}
	return worktree.Look(ctx, v.Checkout, helper)
}

// stageLayout is populate, less what the image's git does.
func stageLayout(ctx context.Context, c worktree.Checkout, layout worktree.Layout) error {
	return seeder{c, layout}.addGitDir(ctx)
}

func (v Volume) checkOut(ctx context.Context, helper Helper, layout worktree.Layout) error {
	defer timing.Step(ctx, "check out in the volume")()
	// As on the host, no setting of the machine's has a say: the image's may want a filter that needs the network.
	g := worktree.SandboxGit(helper).WithEnv("GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	g.Patient = true
	err := g.WithConfig("checkout.workers=0").Run(ctx, "read-tree", "--reset", "-u", layout.Tree.Commit)
	if err != nil {
		return fmt.Errorf("check out %.10s: %w", layout.Tree.Commit, err)
	}
	s := seeder{v.Checkout, layout}
	return s.addLargeFiles(ctx, func(ctx context.Context) error {
		if err := s.sendLargeFiles(ctx, helper); err != nil {
			return err
		}
		return withLFSFilter(g).Run(ctx, "lfs", "checkout")
	})
}

// sendObjects gives the volumes what a sandbox with shared folders borrows from the mirror.
func (v Volume) sendObjects(ctx context.Context, guest fileops.Guest) error {
	defer timing.Step(ctx, "send the objects")()
	mirror, links := v.Checkout.Mirror, filepath.Join(v.Checkout.HostGitDir(), "foundry-objects")
	top := safefs.Dir(mirror.Path())
	from, to := mirror.ObjectsDir()[len(top)+1:], links[len(top)+1:]
	return safefs.WithScratch(links, func() error {
		// A fetch may join the packs, and must not have to wait for a slow line.
		err := mirror.WithLock(ctx, v.Report, func() error {
			return safefs.Walk(ctx, mirror.ObjectsDir(), func(entry safefs.Entry) error {
				if !objectFile.MatchString(entry.Path) {
					return nil
				}
				if err := top.MkdirAll(path.Join(to, path.Dir(entry.Path))); err != nil {
					return err
				}
				return top.Link(path.Join(from, entry.Path), path.Join(to, entry.Path))
			})
		})
		if err != nil {
			return err
		}
		return send(ctx, guest, fileops.UnpackRequest{}, shipment{"objects", links, worktree.GuestObjects, nil})
	})
}

// SupplyLargeFiles implements Files.
func (v Volume) SupplyLargeFiles(ctx context.Context, layout worktree.Layout) error {
	s := seeder{v.Checkout, layout}
	return s.supplyLargeFiles(ctx, func(ctx context.Context) error {
		return v.Checkout.Volumes.With(func(guest fileops.Guest) error { return s.sendLargeFiles(ctx, guest) })
	})
}

// sendLargeFiles is copyLargeFiles for volumes.
func (s seeder) sendLargeFiles(ctx context.Context, guest fileops.Guest) error {
	whole, err := s.listLargeFiles(ctx)
	if err != nil {
		return err
	}
	asked := fileops.Selection{Dir: worktree.GuestGitDir, Names: snapshot.Paths{}}
	for name := range whole {
		asked.Names[name] = true
	}
	had, err := fileops.Sizes.Do(ctx, guest, asked)
	if err != nil {
		return err
	}
	wanted := snapshot.Paths{}
	for name, size := range whole {
		if present, found := had[name]; !found || present != size {
			for ; name != "."; name = path.Dir(name) {
				wanted[name] = true
			}
		}
	}
	store := shipment{section: snapshot.SectionGitDir, from: s.checkout.Mirror.WorkDir(), to: worktree.GuestGitDir}
	store.skip = func(entry safefs.Entry) bool { return !wanted[entry.Path] }
	return send(ctx, guest, fileops.UnpackRequest{}, store)
}

func withLFSFilter(g git.Repo) git.Repo {
	return g.WithConfig("filter.lfs.process=git-lfs filter-process", "filter.lfs.clean=git-lfs clean -- %f")
}
