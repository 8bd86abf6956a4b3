package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/fileset"
	"foundry/internal/safefs"
	"foundry/internal/services"
)

// servicesFolder holds the copies that services mount. Only the host writes it.
const servicesFolder = "services"

func (b *Sandbox) copyPath(service services.Service, nth int) string {
	return b.Path(servicesFolder, fmt.Sprintf("%s-%d", service.Name, nth))
}

// copyFiles makes those of a service's copies that are missing.
func (b *Sandbox) copyFiles(ctx context.Context, service services.Service) error {
	for i, copied := range service.Copies {
		if final := b.copyPath(service, i); !exists(final) {
			if err := b.makeCopy(ctx, service, copied, final); err != nil {
				return fault.New(fault.Config, "copy %s for the service %s: %w", copied.Name, service.Name, err)
			}
		}
	}
	return nil
}

func (b *Sandbox) makeCopy(ctx context.Context, service services.Service, copied services.Copy, final string) (err error) {
	const top = "copy"
	files, err := b.filesOf(ctx, copied)
	if err != nil {
		return err
	}
	draft := final + ".draft"
	if err := errors.Join(safefs.RemoveAll(draft), os.MkdirAll(draft, 0o755)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, safefs.RemoveAll(draft)) }()
	err = safefs.In(draft, func(root *safefs.Root) error {
		for _, file := range files {
			if err := writeCopied(root, path.Join(top, file.Name), file); err != nil {
				return err
			}
		}
		return errors.Join(makeInnerMountPoints(root, top, service, copied.Target), openFolders(root, "."))
	})
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(draft, top), final)
}

// filesOf reads a copy's files, and names them from its top.
func (b *Sandbox) filesOf(ctx context.Context, copied services.Copy) ([]fileset.File, error) {
	if copied.Name == "" {
		return []fileset.File{{Name: ".", Mode: 0o644, Data: []byte(copied.Content)}}, nil
	}
	set, err := b.files(ctx, copied.Dir)
	if err != nil {
		return nil, err
	}
	if copied.Only != nil {
		set = copied.Only.Of(ctx, fileset.Folder{Path: copied.Dir})
	}
	names, err := set.Names(copied.Name)
	if err != nil || len(names) == 0 {
		return nil, errors.Join(err, onlyIf(err == nil, fs.ErrNotExist))
	}
	files, err := fileset.Load(ctx, set, names)
	for i, file := range files {
		if file.Name != copied.Name {
			files[i].Name = strings.TrimPrefix(file.Name, copied.Name+"/")
		} else if files[i].Name = "."; !file.Mode.IsRegular() {
			// Docker would follow it on the host.
			return nil, errors.New("it is a symlink, which foundry doesn't follow")
		}
	}
	return files, err
}

func writeCopied(root *safefs.Root, name string, file fileset.File) error {
	switch {
	case !filepath.IsLocal(file.Name) || path.Clean(file.Name) != file.Name:
		return fmt.Errorf("%q is not a file's name", file.Name)
	case file.Mode.IsRegular():
		return root.Write(name, bytes.NewReader(file.Data), file.Mode)
	}
	return root.Symlink(name, string(file.Data))
}

// makeInnerMountPoints makes what Docker can't make in a read-only mount.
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
