package hostpath

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// Copy copies the file or tree at source to rel in root. It keeps permission
// bits, holes, and symlinks as symlinks. It merges folders and replaces files, but
// never writes through a symlink, nor to the .git at root's top. After an
// error, part of the copy may be there.
func Copy(ctx context.Context, source string, root *safefs.Root, rel string) error {
	if !filepath.IsLocal(rel) {
		return fault.New(fault.Refused, "can't copy to %q: it lies outside the sandbox", rel)
	}
	top, err := root.Lstat(".")
	if err != nil {
		return err
	}
	c := copier{root: root, top: top}
	rel = filepath.Clean(rel)
	if err := refuseGitDir(rel); err != nil {
		return err
	}
	parent := ""
	for part := range strings.SplitSeq(filepath.Dir(rel), "/") {
		parent = filepath.Join(parent, part)
		if _, err := c.ensureDir(parent); err != nil {
			return err
		}
	}
	return c.entry(ctx, source, rel)
}

type copier struct {
	root *safefs.Root
	top  fs.FileInfo
}

func refuseGitDir(rel string) error {
	if first, _, _ := strings.Cut(rel, "/"); strings.EqualFold(first, ".git") {
		return fault.New(fault.Refused, "can't copy to %q: the sandbox needs its own .git", rel).
			Hint("choose another target")
	}
	return nil
}

func (c copier) entry(ctx context.Context, source, rel string) error {
	if err := errors.Join(context.Cause(ctx), refuseGitDir(rel)); err != nil {
		return err
	}
	info, err := os.Lstat(source)
	switch {
	case err != nil:
	case info.IsDir():
		return c.dir(ctx, source, rel, info)
	case info.Mode().IsRegular():
		err = c.file(ctx, source, rel, info.Mode().Perm())
	case info.Mode()&fs.ModeSymlink != 0:
		err = c.link(source, rel)
	default:
		return fault.New(fault.Refused, "can't copy %q: it is %s", source, kindOf(info.Mode())).
			Hint("only files, folders and symlinks can be copied; remove it, or choose a narrower source")
	}
	if err != nil {
		return fmt.Errorf("copy %q: %w", source, err)
	}
	return nil
}

func (c copier) dir(ctx context.Context, source, rel string, info fs.FileInfo) error {
	if os.SameFile(info, c.top) {
		return fault.New(fault.Refused, "can't copy %q into itself", source).Hint("choose a narrower source")
	}
	if strings.Count(rel, "/") >= safefs.MaxDepth {
		return fault.New(fault.Refused, "can't copy %q: it %w", safefs.Abridge(source), safefs.ErrTooDeep).
			Hint("choose a narrower source")
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return fmt.Errorf("copy %q: %w", source, err)
	}
	made, err := c.ensureDir(rel)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.entry(ctx, filepath.Join(source, entry.Name()), filepath.Join(rel, entry.Name())); err != nil {
			return err
		}
	}
	if !made {
		return nil
	}
	// Last, since the source folder may be read-only.
	return c.root.Chmod(rel, info.Mode().Perm())
}

func (c copier) ensureDir(rel string) (made bool, err error) {
	info, err := c.root.Lstat(rel)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return true, c.root.MkdirAll(rel)
	case err == nil && !info.IsDir():
		return false, fault.New(fault.Refused, "can't copy into %q: in the sandbox it is %s", rel, kindOf(info.Mode())).
			Hint("choose another target")
	}
	return false, err
}

// clear unlinks what is at rel, so that neither a symlink nor a hard link carries the write elsewhere.
func (c copier) clear(rel string) error {
	info, err := c.root.Lstat(rel)
	switch {
	case err != nil:
		return safefs.IgnoreMissing(err)
	case info.IsDir():
		return fault.New(fault.Refused, "%q is a folder in the sandbox", rel).
			Hint("end the target with a slash to copy into it")
	}
	return c.root.Remove(rel)
}

func (c copier) link(source, rel string) error {
	to, err := os.Readlink(source)
	if err != nil {
		return err
	}
	if err := c.clear(rel); err != nil {
		return err
	}
	return c.root.Symlink(rel, to)
}

func (c copier) file(ctx context.Context, source, rel string, mode fs.FileMode) (err error) {
	// The flags matter if the file was swapped for a link or a pipe since Lstat.
	in, err := os.OpenFile(source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	if err := c.clear(rel); err != nil {
		return err
	}
	out, err := c.root.Create(rel, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	return errors.Join(safefs.CopyContent(ctx, out, in), out.Chmod(mode))
}
