package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"foundry/internal/fault"
)

// UserHome returns $HOME, or the account's home where the environment is
// empty, as under `env -i`.
func UserHome(getenv func(string) string) (string, error) {
	if home := getenv("HOME"); home != "" {
		return home, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fault.New(fault.Config, "find your home folder: %w", err).Hint("set HOME")
	}
	return account.HomeDir, nil
}

// ConfigFile returns the path of the user's config file, which may not exist.
func ConfigFile(getenv func(string) string) (string, error) {
	dir, err := xdgDir(getenv, "XDG_CONFIG_HOME", ".config")
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "foundry", "config.yaml"), nil
}

func xdgDir(getenv func(string) string, variable, fallback string) (string, error) {
	// The XDG specification says to ignore a relative path.
	if dir := getenv(variable); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := UserHome(getenv)
	if err != nil {
		return "", err
	}
	return filepath.Join(home, fallback), nil
}

// Within reports whether the clean path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// maxSocketPath is below the limit of both Linux and macOS.
const maxSocketPath = 100

// WithSocketPath calls use with a path to a unix socket that is short
// enough. The socket itself is always in dir, whatever the environment.
func WithSocketPath(dir, name string, use func(path string) error) error {
	if path := filepath.Join(dir, name); len(path) <= maxSocketPath {
		return use(path)
	}
	if runtime.GOOS == "linux" {
		folder, err := os.Open(dir)
		if err != nil {
			return err
		}
		return errors.Join(use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)), folder.Close())
	}
	short, err := os.MkdirTemp("/tmp", "foundry")
	if err != nil {
		return err
	}
	link := filepath.Join(short, "d")
	if err = os.Symlink(dir, link); err == nil {
		err = use(filepath.Join(link, name))
	}
	return errors.Join(err, os.RemoveAll(short))
}

// maxLinks is how many symlinks Linux follows in one path.
const maxLinks = 40

// Symlink is a symlink, at a path that has no other in it.
type Symlink struct{ Path, Target string }

// Route is where a path leads, and by which symlinks.
type Route struct {
	End   string
	Links []Symlink
	// Info is nil if nothing can be reached at End, and Err then says why.
	Info fs.FileInfo
	Err  error
}

// Follow resolves an absolute path as the kernel does. What lies past a part that can't be reached keeps its spelling.
func Follow(path string) Route {
	r := Route{End: "/"}
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(r.End, rest[0])
		rest = rest[1:]
		if next == r.End && r.Info != nil {
			continue
		}
		info, err := os.Lstat(next)
		if err == nil && info.Mode()&fs.ModeSymlink == 0 {
			r.End, r.Info = next, info
			continue
		}
		var target string
		if err == nil {
			target, err = os.Readlink(next)
		}
		if err == nil && len(r.Links) == maxLinks {
			err = &fs.PathError{Op: "follow", Path: path, Err: syscall.ELOOP}
		}
		if err != nil {
			return Route{End: filepath.Join(append([]string{next}, rest...)...), Links: r.Links, Err: err}
		}
		r.Links = append(r.Links, Symlink{next, target})
		if filepath.IsAbs(target) {
			r.End, r.Info = "/", nil
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return r
}

// RealPath makes path absolute and resolves its symlinks. What it leads to need not exist yet.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	route := Follow(path)
	if route.Err != nil && !errors.Is(route.Err, fs.ErrNotExist) {
		return "", route.Err
	}
	return route.End, nil
}
