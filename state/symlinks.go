package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is how many symlinks Linux follows in one path.
const maxLinks = 40

// Symlink is a symlink, at a path that has no other in it.
type Symlink struct{ Path, Target string }

// Route is where a path leads, and by which symlinks.
type Route struct {
	End   string
	Links []Symlink
	// Info is nil if nothing can be reached at end.
	Info fs.FileInfo
}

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
		if err != nil || len(r.Links) == maxLinks {
			return Route{End: filepath.Join(append([]string{next}, rest...)...), Links: r.Links}
		}
		r.Links = append(r.Links, Symlink{next, target})
		if filepath.IsAbs(target) {
			r.End, r.Info = "/", nil
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return r
}

// RealPath makes path absolute and resolves the symlinks in as much of it as exists.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := RealPath(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	return filepath.Join(parent, filepath.Base(path)), nil
}
