package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
)

func UsesLFS(ctx context.Context, t *Tree) (bool, error) {
	const mostRead = 64 << 20
	names := map[string]string{} // by id, since a small tree can hold one file a million times
	for name, entry := range t.Entries {
		if path.Base(name) == ".gitattributes" && entry.Mode != ModeGitlink {
			names[entry.Id] = name
		}
	}
	if len(names) == 0 {
		return false, nil
	}
	used, left := false, int64(mostRead)
	err := t.ReadBlobs(ctx, slices.Sorted(maps.Values(names)), func(_ string, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, left+1))
		if left -= int64(len(data)); left < 0 {
			return fmt.Errorf("the .gitattributes files together are larger than the limit of %d MiB", mostRead>>20)
		}
		used = used || bytes.Contains(data, []byte("filter=lfs"))
		return err
	})
	return used, err
}

// LfsURL spells a path as the URL that git-lfs wants.
func LfsURL(location string) string {
	if !filepath.IsAbs(location) {
		return location
	}
	return (&url.URL{Scheme: "file", Path: location}).String()
}

const LfsVersionLine = "version https://git-lfs.github.com/spec/v1"

func IsLargeFileID(id string) bool { return IsObjectID(id) && FormatOf(id) == "sha256" }

func LfsName(id string) string { return path.Join("lfs", "objects", id[:2], id[2:4], id) }
