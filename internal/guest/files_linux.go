package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// readFlags open a file without waiting, as a pipe in its place would make the guest do.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// copyStart copies up to limit bytes of a regular file.
func copyStart(to io.Writer, open func(string, int, fs.FileMode) (*os.File, error), path string, limit int64) (
	info fs.FileInfo, err error,
) {
	file, err := open(path, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer closeFiles(file)
	if info, err = file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(ErrNotRegular, err)
	}
	_, err = io.Copy(to, io.LimitReader(file, limit))
	return info, err
}

func readStart(path string, limit int64) (string, error) {
	var text strings.Builder
	_, err := copyStart(&text, os.OpenFile, path, limit)
	return text.String(), err
}

// resolve follows the links of a path whose end need not exist, and returns it from the top of the folder within.
func resolve(path, within string) (string, error) {
	const mostLinks = 40
	for rest, links := "", 0; links < mostLinks; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			if rel, inside := strings.CutPrefix(filepath.Join(resolved, rest)+"/", within+"/"); inside {
				return filepath.Clean(rel), nil
			}
			break
		}
		target, err := os.Readlink(path)
		dir, unresolved := filepath.EvalSymlinks(filepath.Dir(path))
		switch {
		case err != nil || unresolved != nil:
			path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
		case filepath.IsAbs(target):
			path, links = filepath.Clean(target), links+1
		default:
			path, links = filepath.Join(dir, target), links+1
		}
	}
	return "", ErrOutside
}

// onFile gives use a root that no link leaves, even one that is swapped in later. info is nil for a missing file.
func onFile(in fileRequest, use func(root *os.Root, name string, info fs.FileInfo) error) error {
	name, err := resolve(in.Path, in.Within)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(in.Within)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return use(root, name, nil) // it meets the same error, unless the file is only missing
	} else if !info.Mode().IsRegular() {
		return ErrNotRegular
	}
	return use(root, name, info)
}

func readFile(in fileRequest) ([]byte, error) {
	var text strings.Builder
	err := onFile(in, func(root *os.Root, name string, _ fs.FileInfo) error {
		_, err := copyStart(&text, root.OpenFile, name, in.Limit)
		return orNotFound(err)
	})
	return []byte(text.String()), err
}

func writeFile(in fileRequest) error {
	return onFile(in, func(root *os.Root, name string, old fs.FileInfo) error {
		if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		// The rename below would replace a file that may not be written.
		if err := unix.Access(filepath.Join(in.Within, name), unix.W_OK); errors.Is(err, unix.EROFS) {
			return fmt.Errorf("%s: Read-only file system", name) // as programs spell it, and so as clients know it
		} else if old != nil && err != nil {
			return &fs.PathError{Op: "write", Path: name, Err: err}
		}
		draft := filepath.Join(filepath.Dir(name), fmt.Sprint(".foundry-write-", rand.Uint64()))
		err := root.WriteFile(draft, in.Content, 0o666)
		if err == nil && old != nil {
			err = root.Chmod(draft, old.Mode())
		}
		if err == nil {
			err = root.Rename(draft, name)
		}
		if err != nil {
			return errors.Join(err, root.RemoveAll(draft))
		}
		return nil
	})
}

// frameWriter sends what is written to it as frames, and counts down what may still come.
type frameWriter struct {
	conn io.Writer
	left int64
}

func (w *frameWriter) Write(data []byte) (int, error) {
	w.left -= int64(len(data))
	_, err := w.conn.Write(newFrame(stdoutFrame, 0, data))
	return len(data), err
}

func (s *server) dump(conn io.ReadWriteCloser, in dumpRequest) error {
	to := &frameWriter{conn, in.Limit}
	_, err := io.WriteString(to, strings.Join(s.env, "\x00")+"\x00")
	for _, pattern := range in.Patterns {
		paths, malformed := filepath.Glob(pattern)
		err = errors.Join(err, malformed)
		for _, path := range paths {
			// What the guest can't read, the agent can't either.
			_, _ = copyStart(to, os.OpenFile, path, to.left)
		}
	}
	return writeMessage(conn, replyFrame, newReply(none{}, err))
}

// serveTempDir removes the folder once conn ends.
func serveTempDir(conn io.ReadWriteCloser, file string) (err error) {
	dir, err := os.MkdirTemp("", "foundry-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := copyWithTime(file, filepath.Join(dir, filepath.Base(file))); err != nil {
		return err
	}
	if err := writeMessage(conn, replyFrame, newReply(dir, nil)); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

func copyWithTime(from, to string) error {
	// The copy is in memory, and the file is the agent's.
	const longest = 1 << 30
	if info, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && info.Size() > longest {
		return fmt.Errorf("%s is larger than 1 GiB", from)
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	info, err := copyStart(file, os.OpenFile, from, longest)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
