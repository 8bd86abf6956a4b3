package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"

	"foundry/internal/hostprogram"
)

// UsesLFS reports whether any .gitattributes of the commit names the filter of Git LFS.
func (t *Tree) UsesLFS(ctx context.Context) (used bool, err error) {
	const mostRead = 64 << 20
	names := map[string]string{} // by id, since a small tree can hold one file a million times
	for name, entry := range t.Entries {
		if path.Base(name) == ".gitattributes" && entry.Mode != ModeGitlink {
			names[entry.ID] = name
		}
	}
	left := int64(mostRead)
	err = t.ReadEach(ctx, slices.Sorted(maps.Values(names)), func(_ string, _ fs.FileMode, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, left+1))
		if left -= int64(len(data)); left < 0 {
			return fmt.Errorf("the .gitattributes files together are larger than the limit of %d MiB", mostRead>>20)
		}
		used = used || bytes.Contains(data, []byte("filter=lfs"))
		return err
	})
	return used, err
}

// HasLFS reports whether the host has git-lfs.
func HasLFS() bool {
	_, err := hostprogram.LookPath("git-lfs")
	return err == nil
}

// LFSURL spells a path as the URL that git-lfs wants.
func LFSURL(location string) string {
	if !filepath.IsAbs(location) {
		return location
	}
	return (&url.URL{Scheme: "file", Path: location}).String()
}

// IsLFSID reports whether id can name an object of Git LFS.
func IsLFSID(id string) bool { return IsObjectID(id) && FormatOf(id) == "sha256" }

// LFSPath is where a git directory keeps an object of Git LFS.
func LFSPath(id string) string { return path.Join("lfs", "objects", id[:2], id[2:4], id) }
