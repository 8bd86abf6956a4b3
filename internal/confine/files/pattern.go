// Package files decides what a confined command may read and write on the host,
// and afterwards puts aside what it must not have made. It confines nothing
// itself, and deletes nothing that a command made.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
)

// Pattern names host paths, each with all that lies below it.
type Pattern struct {
	// Path is absolute, and literal.
	Path string
	// Glob, if not empty, chooses paths below Path.
	Glob string
}

// Parse reads a path or a glob. A name that exists is taken literally, as "app/[id]" is.
func Parse(text string, base hostpath.Base) (Pattern, error) {
	if text == "" || strings.ContainsRune(text, 0) {
		return Pattern{}, fault.New(fault.Config, "%q is not a path", text)
	}
	if strings.HasPrefix(text, "~") && text != "~" && !strings.HasPrefix(text, "~/") {
		return Pattern{}, fault.New(fault.Config, "%q names another user's home", text).
			Hint("write the whole path, or ./%s for a file of that name", text)
	}
	clean := text
	for strings.HasSuffix(clean, "/**") || strings.HasSuffix(clean, "/**/") {
		clean = clean[:strings.LastIndex(clean, "**")]
	}
	if clean == "**" {
		clean = "."
	}
	if _, err := os.Lstat(base.Abs(clean)); err == nil || !strings.ContainsAny(clean, "*?[{") {
		return Pattern{Path: base.Abs(clean)}, nil
	}
	dir, glob := doublestar.SplitPattern(strings.TrimRight(clean, "/"))
	if !doublestar.ValidatePattern(glob) {
		return Pattern{}, fault.New(fault.Config, "%q is not a valid glob", text).
			Hint(`close each [ and {, or put a \ before it`)
	}
	return Pattern{Path: base.Abs(dir), Glob: glob}, nil
}

// expand lists a glob's matches, and a literal path whether or not it exists.
func expand(patterns []Pattern) ([]string, error) {
	var paths []string
	for _, p := range patterns {
		if p.Glob == "" {
			paths = append(paths, p.Path)
			continue
		}
		matches, err := doublestar.Glob(os.DirFS(p.Path), p.Glob, doublestar.WithNoFollow())
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			paths = append(paths, filepath.Join(p.Path, match))
		}
	}
	return paths, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
