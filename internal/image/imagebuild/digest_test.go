package imagebuild

import (
	"errors"
	"os"
	"testing"
	"testing/fstest"

	"foundry/internal/project/fileset"
)

// Stored trust and the tags of built images hold digests, so these must not change.
func TestADigestIsAsReleased(t *testing.T) {
	const want = "512f2e31651bee1cfe8b6009ad3bf7d3ead69e68426b65a1c69590affd3aa706"
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"app/Dockerfile": {Data: []byte("\ufeffFROM base\n# caf\xe9\nCOPY . /")},
		"app/bin/run":    {Data: []byte("#!/bin/sh\n"), Mode: 0o755},
	})
	if err = errors.Join(err, os.Symlink("bin/run", dir+"/app/link")); err != nil {
		t.Fatal(err)
	}
	recipe := Recipe{Context: "app", Dockerfile: "app/Dockerfile", Target: "dev", Args: map[string]string{"A": "1"}}
	packed, err := recipe.Pack(t.Context(), fileset.Folder{Path: dir})
	if err != nil || packed.Digest() != want {
		t.Error(packed.Digest(), err)
	}
	if digest, err := recipe.Digest(t.Context(), fileset.Folder{Path: dir}); err != nil || digest != want {
		t.Error(digest, err)
	}
}
