package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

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
func Follow(path string) Route { return Resolver(nil).Follow(path) }

// RealPath makes path absolute and resolves its symlinks. What it leads to need not exist yet.
func RealPath(path string) (string, error) { return Resolver(nil).RealPath(path) }

// Resolver looks only once at each folder that several paths share. It doesn't see a folder being replaced, so it must
// not outlast one pass over those paths. It remembers no file, symlink or missing name, and if it is nil, nothing.
type Resolver map[string]fs.FileInfo

func (folders Resolver) lstat(path string) (fs.FileInfo, error) {
	if info, ok := folders[path]; ok {
		return info, nil
	}
	info, err := os.Lstat(path)
	if err == nil && info.IsDir() && folders != nil {
		folders[path] = info
	}
	return info, err
}

// Follow is like the function of that name.
func (folders Resolver) Follow(path string) Route {
	r := Route{End: "/"}
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(r.End, rest[0])
		rest = rest[1:]
		// The root is looked at only where the path ends there.
		if next == r.End && (r.Info != nil || len(rest) > 0) {
			continue
		}
		info, err := folders.lstat(next)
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

// RealPath is like the function of that name.
func (folders Resolver) RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	route := folders.Follow(path)
	if route.Err != nil && !errors.Is(route.Err, fs.ErrNotExist) {
		return "", route.Err
	}
	return route.End, nil
}
