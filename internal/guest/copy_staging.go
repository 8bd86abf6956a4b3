package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// stagingPrefix begins the name of a folder in which a copy is put together. Its maker holds a lock on it.
const stagingPrefix = ".foundry-cp-"

// withStaging has fill make top in a temporary folder, and then moves that to the destination.
func withStaging(
	to Destination, mayMerge func(string) error, fill func(staging *os.Root, top string) error,
) (err error) {
	// A rename stays within one file system, so the folder lies in the last one on the way that exists.
	target := to.Target()
	anchor, rest := target, "."
	for stat := os.Lstat; ; stat = os.Stat {
		if info, err := stat(anchor); err == nil && info.IsDir() || anchor == filepath.Dir(anchor) {
			break
		}
		anchor, rest = filepath.Dir(anchor), path.Join(filepath.Base(anchor), rest)
	}
	root, err := os.OpenRoot(anchor)
	if err != nil {
		return err
	}
	defer root.Close()
	dir := fmt.Sprint(stagingPrefix, rand.Uint64())
	if err := root.Mkdir(dir, 0o700); err != nil {
		return fmt.Errorf("can't write in %s: %w", anchor, errors.Unwrap(err))
	}
	lock, err := lockStaging(root, dir)
	if err != nil {
		return errors.Join(err, root.RemoveAll(dir))
	}
	defer func() { err = errors.Join(err, root.RemoveAll(dir), lock.Close()) }()
	staging, err := root.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer staging.Close()
	top := path.Join("new", rest)
	if err := errors.Join(removeAbandoned(root), staging.MkdirAll(path.Dir(top), 0o777)); err != nil {
		return err
	}
	if err := fill(staging, top); err != nil {
		return err
	}
	m := mover{root: root, dir: dir, mayMerge: mayMerge, target: target, keepExisting: to.KeepExisting}
	if err = m.move("."); err != nil {
		for _, step := range slices.Backward(m.done) {
			err = errors.Join(err, root.Rename(step.to, step.from))
		}
	}
	return err
}

func lockStaging(root *os.Root, dir string) (*os.File, error) {
	folder, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	// Some network file systems have no locks. There, nothing ever counts as abandoned.
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// removeAbandoned removes what copies that were killed have left. It passes over what it may not list or open.
func removeAbandoned(root *os.Root) (err error) {
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), stagingPrefix) {
			continue
		}
		folder, unopened := root.OpenFile(entry.Name(), os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if unopened != nil {
			continue
		}
		// One that is empty may be about to be locked.
		inside, _ := folder.Readdirnames(1)
		if len(inside) > 0 && syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			err = errors.Join(err, root.RemoveAll(entry.Name()))
		}
		err = errors.Join(err, folder.Close())
	}
	return err
}

// mover moves what is staged into place, and keeps what that replaces until the end.
type mover struct {
	root         *os.Root
	dir, target  string
	mayMerge     func(string) error
	keepExisting bool
	done         []struct{ from, to string }
}

func (m *mover) rename(from, to string) error {
	err := m.root.Rename(from, to)
	if err == nil {
		m.done = append(m.done, struct{ from, to string }{from, to})
	}
	return err
}

func (m *mover) move(name string) error {
	staged, shown := path.Join(m.dir, "new", name), filepath.Join(m.root.Name(), name)
	incoming, err := m.root.Lstat(staged)
	if err != nil {
		return err
	}
	present, err := m.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = m.rename(staged, name)
	case err != nil:
	// Go closes the folder of a module once that is whole.
	case m.keepExisting && (!present.IsDir() || !incoming.IsDir() || present.Mode()&0o700 != 0o700):
	case present.IsDir() && incoming.IsDir():
		return m.merge(name, staged, shown)
	case present.IsDir():
		return fmt.Errorf("%s is a folder, and a file can't replace it", shown)
	case incoming.IsDir():
		return fmt.Errorf("%s is not a folder, and a folder can't replace it", shown)
	case present.Mode().Type()&^fs.ModeSymlink != 0:
		return fmt.Errorf("%s is a socket, a pipe or a device", shown)
	case present.Mode()&0o200 == 0:
		return fmt.Errorf("%s is read-only", shown)
	default:
		if present.Mode().IsRegular() && incoming.Mode().IsRegular() {
			err = m.root.Chmod(staged, present.Mode().Perm())
		}
		if err == nil {
			err = m.rename(name, path.Join(m.dir, strconv.Itoa(len(m.done))))
		}
		if err == nil {
			err = m.rename(staged, name)
		}
	}
	if err != nil {
		return fmt.Errorf("can't write %s: %w", shown, errors.Unwrap(err))
	}
	return nil
}

func (m *mover) merge(name, staged, shown string) error {
	// The folder that only holds the target is not merged with.
	if m.mayMerge != nil && len(shown) >= len(m.target) {
		if err := m.mayMerge(shown); err != nil {
			return err
		}
	}
	folder, err := m.root.Open(staged)
	if err != nil {
		return err
	}
	names, err := folder.Readdirnames(-1)
	err = errors.Join(err, folder.Close())
	for _, inner := range slices.Sorted(slices.Values(names)) {
		if err == nil {
			err = m.move(path.Join(name, inner))
		}
	}
	return err
}
