package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/internal/safefs"
)

// copyFiles makes those of a service's copies that are missing.
func copyFiles(ctx context.Context, box *record.Sandbox, service services.Service) error {
	for i, copied := range service.Copies {
		if final := plan.CopyName(service, i); !safefs.Dir(box.Path()).Exists(final) {
			err := safefs.In(box.Path(), func(root *safefs.Root) error {
				return makeCopy(ctx, box, root, service, copied, final)
			})
			if err != nil {
				return fault.New(fault.Config, "copy %s for the service %s: %w", copied.Name, service.Name, err)
			}
		}
	}
	return nil
}

func makeCopy(
	ctx context.Context, box *record.Sandbox, root *safefs.Root,
	service services.Service, copied services.Copy, final string,
) (err error) {
	draft := final + ".draft"
	top := path.Join(draft, "copy")
	if err := errors.Join(root.MkdirAll(plan.ServicesFolder), root.RemoveAll(draft), root.MkdirAll(draft)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.RemoveAll(draft)) }()
	if err := writeCopy(ctx, box, root, top, copied); err != nil {
		return err
	}
	err = errors.Join(makeInnerMountPoints(root, top, service, copied.Target), openFolders(root, draft))
	if err != nil {
		return err
	}
	return root.Rename(top, root, final)
}

// writeCopy writes the copy's file or folder at top.
func writeCopy(ctx context.Context, box *record.Sandbox, root *safefs.Root, top string, copied services.Copy) error {
	if copied.Name == "" {
		return root.WriteFile(top, []byte(copied.Content), 0o644)
	}
	set, err := plan.OpenFileSet(ctx, box, copied.Dir)
	if err != nil {
		return err
	}
	if copied.Only != nil {
		set = copied.Only.Of(ctx, fileset.Folder{Path: copied.Dir})
	}
	names, err := set.Names(copied.Name)
	if err != nil || len(names) == 0 {
		return cmp.Or(err, fs.ErrNotExist)
	}
	return fileset.Stream(ctx, set, names, func(file fileset.File) error {
		if file.Name != copied.Name {
			file.Name = strings.TrimPrefix(file.Name, copied.Name+"/")
		} else if file.Name = "."; !file.Mode.IsRegular() {
			// The engine would follow it on the host.
			return errors.New("it is a symlink, which foundry doesn't follow")
		}
		return writeCopied(root, path.Join(top, file.Name), file)
	})
}

func writeCopied(root *safefs.Root, name string, file fileset.File) error {
	switch {
	case !filepath.IsLocal(file.Name) || path.Clean(file.Name) != file.Name:
		return fmt.Errorf("%q is not a file's name", file.Name)
	case file.Mode.IsRegular():
		return root.Write(name, file.Content, file.Mode)
	}
	target, err := file.Target()
	if err != nil {
		return err
	}
	return root.Symlink(name, target)
}

// makeInnerMountPoints makes what the engine can't make in a read-only mount.
func makeInnerMountPoints(root *safefs.Root, top string, service services.Service, target string) (err error) {
	folders := append([]string{}, service.Tmpfs...)
	for _, volume := range service.Volumes {
		folders = append(folders, volume.Target)
	}
	for _, folder := range folders {
		folder, _, _ = strings.Cut(folder, ":")
		if below, ok := strings.CutPrefix(path.Clean(folder), target+"/"); ok {
			err = errors.Join(err, root.MkdirAll(path.Join(top, below)))
		}
	}
	for _, other := range service.Copies {
		below, ok := strings.CutPrefix(other.Target, target+"/")
		switch name := path.Join(top, below); {
		case !ok:
		case other.Folder:
			err = errors.Join(err, root.MkdirAll(name))
		default:
			err = errors.Join(err, root.Write(name, strings.NewReader(""), 0o644))
		}
	}
	return err
}

// openFolders lets the service's own user in, whatever the umask.
func openFolders(root *safefs.Root, dir string) error {
	entries, err := root.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, openFolders(root, path.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, root.Chmod(dir, 0o755))
}
