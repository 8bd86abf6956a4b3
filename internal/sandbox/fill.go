package sandbox

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// fill checks the base out, and adds what the user asked to bring along.
func (p *Plan) fill(ctx context.Context, checkout worktree.Checkout, filled func(worktree.Source)) error {
	defer timing.Step(ctx, "check out")()
	m, source := p.box.manager, p.mirror.Source
	layout := worktree.Layout{
		Tree: p.tree, Branch: p.box.Branch, LFS: p.runtime.image.HasLFS,
		NoSubmodules: p.request.NoSubmodules, Transfer: m.Transfer(p.config.Config), Filled: filled,
		Permit: p.permitDependency,
	}
	if p.request.Sparse {
		layout.Sparse = p.box.Settings.Workdir
	}
	var uncommitted []string
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return checkout.Populate(inner, layout) })
	if source.Local {
		group.Go(func() (err error) {
			if uncommitted, err = source.Uncommitted(inner); err != nil {
				return err
			}
			if submodules, unknown := source.ChangedSubmodules(inner, p.tree); unknown != nil && inner.Err() == nil {
				m.Report.Warn("submodules may have uncommitted changes, which were left out: %v", unknown)
			} else if len(submodules) > 0 {
				m.Report.Note("uncommitted changes in submodules were left out: %s", strings.Join(submodules, ", "))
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

// hostFolder is where the host has the workspace, or the home.
func (b *Sandbox) hostFolder(guestFolder string) string {
	if guestFolder == hostpath.GuestHome {
		return b.HomeDir()
	}
	return b.Checkout().Dir()
}

func (p *Plan) bringUncommitted(ctx context.Context, paths []string) error {
	top := p.mirror.Source.Location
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
	if !p.request.Dirty {
		p.box.manager.Report.Note("uncommitted changes in %s were left out (%d files); --dirty brings them along", top, count)
		return nil
	}
	err := safefs.In(p.box.Checkout().Dir(), func(root *safefs.Root) error {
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
	return p.box.Checkout().NormalizeCopies(ctx, p.tree, present)
}

func (p *Plan) bringIncluded(ctx context.Context) error {
	const largestScanned = 1 << 20
	source, globs := p.mirror.Source, p.config.Config.Include
	if !source.Local || len(globs) == 0 {
		return nil
	}
	names, err := source.Ignored(ctx, globs)
	if err != nil {
		return err
	}
	return safefs.In(p.box.Checkout().Dir(), func(root *safefs.Root) error {
		for _, name := range names {
			name = path.Clean(name)
			if err := hostpath.Copy(ctx, filepath.Join(source.Location, name), root, name); err != nil {
				return err
			}
			// What is too large to read, or no plain file, is no .env either.
			if content, err := root.ReadFile(name, largestScanned); err == nil {
				if keys := hostpath.SecretKeys(content); len(keys) > 0 {
					p.box.manager.Report.Warn("the included file %s seems to hold secrets, which the sandbox can read: %s", name, strings.Join(keys, ", "))
				}
			}
		}
		return nil
	})
}

// makeMountPoints makes what Docker would otherwise make as root, in folders that are the user's.
func (b *Sandbox) makeMountPoints() error {
	for _, mount := range b.Settings.Mounts {
		for _, folder := range []string{hostpath.Workspace, hostpath.GuestHome} {
			rel, below := strings.CutPrefix(mount.Target, folder+"/")
			if !below {
				continue
			}
			err := safefs.In(b.hostFolder(folder), func(root *safefs.Root) error {
				parent := safefs.Dir(filepath.Dir(mount.Source))
				if info, err := parent.Lstat(filepath.Base(mount.Source)); err != nil || info.IsDir() {
					return root.MkdirAll(rel)
				}
				if info, err := root.Lstat(rel); err == nil && info.Mode().IsRegular() {
					return nil
				} else if err == nil {
					return fmt.Errorf("%s is not a plain file", rel)
				}
				return root.Write(rel, strings.NewReader(""), 0o644)
			})
			if err != nil {
				return fault.New(fault.Failed, "mount at %s: %w", mount.Target, err).Hint("move away what is in its place, in %s", b.hostFolder(folder))
			}
		}
	}
	return nil
}

// Workdir is the folder that commands start in, as the sandbox sees it.
func (b *Sandbox) Workdir() string { return path.Join(hostpath.Workspace, b.Settings.Workdir) }

func (b *Sandbox) checkWorkdir() error {
	for _, mount := range b.Settings.Mounts {
		if state.Within(b.Workdir(), mount.Target) {
			return nil
		}
	}
	// A path through a symlink of the repository is for the sandbox to resolve.
	if !safefs.Dir(b.Checkout().Dir()).Exists(b.Settings.Workdir) {
		return fault.New(fault.NotFound, "the workspace has no folder %q", b.Settings.Workdir).Hint("--wd takes a folder of the repository, from its top")
	}
	return nil
}
