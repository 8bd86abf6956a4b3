package files

import (
	"bytes"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// Create implements Files.
func (s Shared) Create(ctx context.Context, commit string) error {
	if err := s.Checkout.Add(ctx, commit, s.Report); err != nil {
		return err
	}
	return safefs.Dir(s.Home).Make(0o755)
}

// Seed implements Files.
func (s Shared) Seed(ctx context.Context, seed Seed) error {
	defer timing.Step(ctx, "check out")()
	s.Checkout.Mirror = seed.Mirror
	_, err := s.seed(ctx, seed, populate)
	return err
}

// seed adds the seed's own parts to what fill makes of its layout. It returns the paths that uncommitted changes have
// replaced or deleted.
func (s Shared) seed(
	ctx context.Context, seed Seed, fill func(context.Context, worktree.Checkout, worktree.Layout) error,
) (replaced []string, err error) {
	var uncommitted []string
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return Write(s.Home, seed.Home) })
	group.Go(func() error { return fill(inner, s.Checkout, seed.Layout) })
	if source := seed.Mirror.Source; source.Local {
		group.Go(func() (err error) {
			if uncommitted, err = source.Uncommitted(inner); err != nil {
				return err
			}
			submodules, unknown := source.ChangedSubmodules(inner, seed.Layout.Tree)
			if unknown != nil && inner.Err() == nil {
				s.Report.Warn("submodules may have uncommitted changes, which were left out: %v", unknown)
			} else if len(submodules) > 0 {
				s.Report.Note("uncommitted changes in submodules were left out: %s", strings.Join(submodules, ", "))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// The user's own settings stay on the host.
	uncommitted = slices.DeleteFunc(uncommitted, func(name string) bool { return name == config.LocalFile })
	if err := s.copyUncommitted(ctx, seed, uncommitted); err != nil {
		return nil, err
	}
	if err := s.copyIncluded(ctx, seed); err != nil {
		return nil, err
	}
	if err := s.copyRequested(ctx, seed); err != nil {
		return nil, err
	}
	if seed.Dirty {
		replaced = uncommitted
	}
	return replaced, s.addLinks(seed.Links)
}

func (s Shared) copyUncommitted(ctx context.Context, seed Seed, paths []string) error {
	top := seed.Mirror.Source.Location
	var present, deleted []string
	for _, name := range paths {
		if _, err := safefs.Dir(top).Lstat(name); err != nil {
			deleted = append(deleted, name)
		} else {
			present = append(present, name)
		}
	}
	count := len(present) + len(deleted)
	if count == 0 {
		return nil
	}
	if !seed.Dirty {
		s.Report.Note("uncommitted changes in %s were left out (%d files); --dirty brings them along", top, count)
		return nil
	}
	err := safefs.In(s.Checkout.Dir(), func(root *safefs.Root) error {
		// A changed path may also have changed its kind, so the old one goes first.
		for _, name := range append(deleted, present...) {
			if _, err := root.Lstat(name); err == nil {
				if err := root.RemoveAll(name); err != nil {
					return err
				}
			}
		}
		for _, name := range present {
			if err := hostpath.Copy(ctx, filepath.Join(top, name), root, name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return normalizeCopies(ctx, s.Checkout, seed.Layout.Tree, present)
}

func (s Shared) copyIncluded(ctx context.Context, seed Seed) error {
	const largestScanned = 1 << 20
	source, globs := seed.Mirror.Source, seed.Include
	if !source.Local || len(globs) == 0 {
		return nil
	}
	names, err := source.Ignored(ctx, globs)
	if err != nil {
		return err
	}
	return safefs.In(s.Checkout.Dir(), func(root *safefs.Root) error {
		for _, name := range names {
			name = path.Clean(name)
			if err := hostpath.Copy(ctx, filepath.Join(source.Location, name), root, name); err != nil {
				return err
			}
			// What is too large to read, or no plain file, is no .env either.
			if content, err := root.ReadFile(name, largestScanned); err == nil {
				if keys := credentials.InEnvFile(content); len(keys) > 0 {
					s.Report.Warn("the included file %s seems to hold secrets, which the sandbox can read: %s",
						name, strings.Join(keys, ", "))
				}
			}
		}
		return nil
	})
}

// Gitconfig is the name of git's settings in the home.
const Gitconfig = ".gitconfig"

// Write makes a folder, and writes files below it.
func Write(dir string, files map[string]File) error {
	if err := safefs.Dir(dir).Make(0o755); err != nil {
		return err
	}
	return safefs.In(dir, func(root *safefs.Root) error {
		for name, file := range files {
			if err := root.WriteFile(name, file.Content, file.Mode); err != nil {
				return err
			}
		}
		return nil
	})
}

// copyRequested makes the copies that the user asked for, and says which of foundry's own files they replace.
func (s Shared) copyRequested(ctx context.Context, seed Seed) error {
	// That is more than any file holds that a home begins with.
	const largest = 64 << 20
	for _, spec := range seed.Copies {
		folder, rel := spec.Place()
		dir := s.Checkout.Dir()
		if folder == hostpath.GuestHome {
			dir = s.Home
		}
		copyTo := func(root *safefs.Root) error { return hostpath.Copy(ctx, spec.Source, root, rel) }
		if err := safefs.In(dir, copyTo); err != nil {
			return err
		}
	}
	home := safefs.Dir(s.Home)
	var replaced []string
	for _, name := range slices.Sorted(maps.Keys(seed.Home)) {
		covers := func(spec hostpath.CopySpec) bool { return state.Within(hostpath.GuestHome+"/"+name, spec.Target) }
		if !slices.ContainsFunc(seed.Copies, covers) {
			continue
		}
		own := seed.Home[name].Content
		switch copied, unread := home.ReadFile(name, largest); {
		case unread == nil && bytes.Equal(copied, own):
		case unread == nil && name == Gitconfig:
			// Git takes the last value of a setting, and a byte order mark only at the start.
			both := slices.Concat(own, parse.Decode(copied))
			if err := home.WriteFile(name, both, 0o600); err != nil {
				return err
			}
			s.Report.Note("the copied ~/%s is added to foundry's own, and wins where both have a setting", name)
		default:
			replaced = append(replaced, "~/"+name)
		}
	}
	if len(replaced) > 0 {
		s.Report.Warn("--copy replaced what foundry had set up for the sandbox in %s", strings.Join(replaced, ", "))
	}
	return nil
}
