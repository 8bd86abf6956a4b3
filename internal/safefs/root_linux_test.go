package safefs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// whileSwapping calls try over and over, while the entries "a" and "b" of dir keep changing places.
func whileSwapping(t *testing.T, dir string, try func(*Root) error) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	swapped, tried := make(chan error), make(chan error)
	go func() {
		var err error
		for err == nil && ctx.Err() == nil {
			err = unix.Renameat2(unix.AT_FDCWD, dir+"/a", unix.AT_FDCWD, dir+"/b", unix.RENAME_EXCHANGE)
		}
		swapped <- err
	}()
	go func() {
		tried <- In(dir, func(root *Root) error {
			for worked, refused := 0, 0; worked < 3000 || refused < 3000; {
				if try(root) == nil {
					worked++
				} else {
					refused++
				}
			}
			return nil
		})
	}()
	err := errors.New("a call hangs")
	select {
	case err = <-tried:
	case <-time.After(time.Minute):
	}
	stop()
	check(t, errors.Join(err, <-swapped))
}

func TestASymlinkSwappedInChangesNoOtherFile(t *testing.T) {
	dir := t.TempDir()
	other := filepath.Join(dir, ".git")
	check(t, errors.Join(os.WriteFile(other, nil, 0o600), os.WriteFile(dir+"/a", nil, 0o600),
		os.Symlink(".git", dir+"/b")))
	past := time.Unix(1e9, 0)
	whileSwapping(t, dir, func(root *Root) error {
		return errors.Join(root.Chmod("a", 0o777), root.SetModTime("a", past))
	})
	info, err := os.Stat(other)
	check(t, err)
	if info.Mode() != 0o600 || info.ModTime().Equal(past) {
		t.Errorf("the link's target has the mode %s and the time %s", info.Mode(), info.ModTime())
	}
}

func TestAPipeSwappedInForAFolderHangsNothing(t *testing.T) {
	dir := t.TempDir()
	check(t, errors.Join(os.Mkdir(dir+"/a", 0o755), os.WriteFile(dir+"/a/file", nil, 0o600),
		syscall.Mkfifo(dir+"/b", 0o600)))
	whileSwapping(t, dir, func(root *Root) error {
		_, err := root.Lstat("a/file")
		return err
	})
}
