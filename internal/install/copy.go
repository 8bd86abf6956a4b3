package install

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"foundry/internal/safefs"
)

// Target is a sandbox's folders. Programs may be running on them.
type Target struct {
	Workspace, GitDir, Home safefs.Folder
}

// HasPackages reports whether there is more at a path of the workspace than the .env files that an archive keeps of a
// folder which it leaves out.
func (t Target) HasPackages(name string) bool {
	if info, err := t.Workspace.Lstat(name); err != nil || !info.IsDir() {
		return t.Workspace.Exists(name)
	}
	const mostFolders = 1000
	for i, folders := 0, []string{name}; i < len(folders); i++ {
		entries, err := t.Workspace.ReadDir(folders[i])
		if err != nil || i == mostFolders {
			return true
		}
		for _, entry := range entries {
			if entry.IsDir() {
				folders = append(folders, path.Join(folders[i], entry.Name()))
			} else if !strings.HasPrefix(entry.Name(), ".env") {
				return true
			}
		}
	}
	return false
}

// WithoutInstalled leaves out the folders of packages that a sandbox has. It may have upgraded a package since, and
// a copy would mix the old version's files with the new one's.
func (e Entry) WithoutInstalled(in Target) Entry {
	e.Outputs = slices.DeleteFunc(slices.Clone(e.Outputs), func(name string) bool {
		return (path.Base(name) == "node_modules" || path.Base(name) == VirtualEnv) && in.HasPackages(name)
	})
	return e
}

// stagingFolder, in the home, is where copies are made, so that each appears whole. It is on the workspace's file
// system, has the label that lets a container read it, and is in no archive.
const stagingFolder = ".cache/foundry-install"

// SharedTarget is a Target on the host.
type SharedTarget struct {
	Workspace, GitDir, Home safefs.Dir
}

// CopyTo gives a sandbox its own copy of whatever it lacks, and replaces nothing. Without outputs, that is only the
// home's caches. It reports whether the workspace got anything.
func (e Entry) CopyTo(ctx context.Context, to SharedTarget, outputs bool) (added bool, err error) {
	if err := errors.Join(to.Home.RemoveAll(stagingFolder), to.Home.MkdirAll(stagingFolder)); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, to.Home.RemoveAll(stagingFolder)) }()
	err = safefs.In(string(to.Home), func(home *safefs.Root) error {
		return home.In(stagingFolder, func(staging *safefs.Root) error {
			return safefs.In(e.Dir, func(entry *safefs.Root) error {
				caches, files := &copier{staging: staging}, &copier{staging: staging}
				group, ctx := errgroup.WithContext(ctx)
				group.Go(func() error { return caches.merge(ctx, entry, homeFolder, home) })
				if outputs {
					group.Go(func() error { return files.addOutputs(ctx, entry, e, to) })
				}
				err := group.Wait()
				added = files.added
				return err
			})
		})
	})
	return added, err
}

type copier struct {
	staging *safefs.Root
	added   bool
}

func (c *copier) addOutputs(ctx context.Context, entry *safefs.Root, e Entry, to SharedTarget) error {
	err := entry.In(workspaceFolder, func(from *safefs.Root) error {
		return safefs.In(string(to.Workspace), func(workspace *safefs.Root) error {
			for _, name := range e.Outputs {
				// The commit may have dropped the folder, or a sparse checkout left it out.
				if parent, err := workspace.Lstat(path.Dir(name)); err != nil || !parent.IsDir() {
					continue
				}
				if err := c.addMissing(ctx, from, name, workspace); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err == nil && (c.added || len(e.Outputs) == 0) {
		addHooks := func(git *safefs.Root) error { return c.addMissing(ctx, entry, hooksFolder, git) }
		err = safefs.In(string(to.GitDir), addHooks)
	}
	return errors.Join(err, Target{to.Workspace, to.GitDir, to.Home}.ignore(e.Unignored))
}

// merge adds to a folder what it lacks of the content of the folder name.
func (c *copier) merge(ctx context.Context, from *safefs.Root, name string, to *safefs.Root) error {
	return from.In(name, func(inside *safefs.Root) error {
		entries, err := inside.ReadDir(".")
		for _, entry := range entries {
			if err == nil {
				err = errors.Join(context.Cause(ctx), c.addMissing(ctx, inside, entry.Name(), to))
			}
		}
		return err
	})
}

func (c *copier) addMissing(ctx context.Context, from *safefs.Root, name string, to *safefs.Root) error {
	present, err := to.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		staged := rand.Text()
		if err := from.Copy(ctx, name, c.staging, staged); err != nil {
			return err
		}
		c.added = true
		return c.staging.Rename(staged, to, name)
	}
	// Go closes the folder of a module once that is whole.
	if err != nil || !present.IsDir() || present.Mode()&0o700 != 0o700 {
		return err
	}
	if source, err := from.Lstat(name); err != nil || !source.IsDir() {
		return err
	}
	return to.In(name, func(inside *safefs.Root) error { return c.merge(ctx, from, name, inside) })
}
