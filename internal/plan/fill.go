package plan

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/worktree"
)

// Fill checks the base out, and adds what the user asked to bring along.
func (p *Plan) Fill(ctx context.Context, checkout worktree.Checkout, filled func(worktree.Source)) error {
	defer timing.Step(ctx, "check out")()
	host, source := p.Box.Host, p.Mirror.Source
	layout := worktree.Layout{
		Tree: p.tree, Branch: p.Box.Branch, LFS: p.Runtime.image.HasLFS,
		NoSubmodules: p.Request.NoSubmodules, Transfer: host.Transfer(p.Config.Config), Filled: filled,
		Permit: p.permitDependency,
	}
	if p.Request.Sparse {
		layout.Sparse = p.Box.Settings.Workdir
	}
	var uncommitted []string
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return files.Populate(inner, checkout, layout) })
	if source.Local {
		group.Go(func() (err error) {
			if uncommitted, err = source.Uncommitted(inner); err != nil {
				return err
			}
			if submodules, unknown := source.ChangedSubmodules(inner, p.tree); unknown != nil && inner.Err() == nil {
				host.Report.Warn("submodules may have uncommitted changes, which were left out: %v", unknown)
			} else if len(submodules) > 0 {
				host.Report.Note("uncommitted changes in submodules were left out: %s", strings.Join(submodules, ", "))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := p.bringUncommitted(ctx, uncommitted); err != nil {
		return err
	}
	if err := p.bringIncluded(ctx); err != nil {
		return err
	}
	p.noteOrigin()
	return p.bringCopies(ctx)
}

func (p *Plan) bringUncommitted(ctx context.Context, paths []string) error {
	top := p.Mirror.Source.Location
	var present, deleted []string
	for _, name := range paths {
		switch _, err := safefs.Dir(top).Lstat(name); {
		case name == config.LocalFile: // the user's own settings stay on the host
		case err != nil:
			deleted = append(deleted, name)
		default:
			present = append(present, name)
		}
	}
	count := len(present) + len(deleted)
	if count == 0 {
		return nil
	}
	if !p.Request.Dirty {
		p.Box.Host.Report.Note("uncommitted changes in %s were left out (%d files); --dirty brings them along", top, count)
		return nil
	}
	err := safefs.In(p.Box.Checkout().Dir(), func(root *safefs.Root) error {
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
	return files.NormalizeCopies(ctx, p.Box.Checkout(), p.tree, present)
}

func (p *Plan) bringIncluded(ctx context.Context) error {
	const largestScanned = 1 << 20
	source, globs := p.Mirror.Source, p.Config.Config.Include
	if !source.Local || len(globs) == 0 {
		return nil
	}
	names, err := source.Ignored(ctx, globs)
	if err != nil {
		return err
	}
	return safefs.In(p.Box.Checkout().Dir(), func(root *safefs.Root) error {
		for _, name := range names {
			name = path.Clean(name)
			if err := hostpath.Copy(ctx, filepath.Join(source.Location, name), root, name); err != nil {
				return err
			}
			// What is too large to read, or no plain file, is no .env either.
			if content, err := root.ReadFile(name, largestScanned); err == nil {
				if keys := credentials.InEnvFile(content); len(keys) > 0 {
					p.Box.Host.Report.Warn("the included file %s seems to hold secrets, which the sandbox can read: %s", name, strings.Join(keys, ", "))
				}
			}
		}
		return nil
	})
}
