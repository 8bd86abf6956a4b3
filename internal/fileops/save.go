package fileops

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"slices"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// Save writes an archive to its output.
var Save = Transfer[SaveRequest, Saved]{"save", save}

// SaveRequest says which of a sandbox's folders go into an archive, and how.
type SaveRequest struct {
	Workspace snapshot.Workspace
	// Also is saved even where it is ignored build output.
	Also snapshot.Paths
	// Home, if set, is saved less its caches and the path SkipInHome.
	Home, SkipInHome string
	// Live and Limit are the archive's.
	Live  bool
	Limit int64
	// UnchangedRefs fails the save with safefs.ErrChanged if the index or a ref moves meanwhile.
	UnchangedRefs bool
}

// AddTo adds the folders, and sets the manifest's Umask and Dropped. It passes over a workspace that is gone.
func (r SaveRequest) AddTo(ctx context.Context, archive *safefs.Archive, m *snapshot.Manifest) (gone bool, err error) {
	archive.Live, archive.Limit = r.Live, r.Limit
	w := r.Workspace
	before, err := r.refsFingerprint(ctx)
	if err != nil {
		return false, err
	}
	if err := archive.AddTree(ctx, snapshot.SectionGitDir, w.GitDir.Path, nil); err != nil {
		return false, err
	}
	folder, err := safefs.Lstat(w.Files.Path)
	if gone = errors.Is(err, fs.ErrNotExist); gone {
		err = nil
	} else if err == nil {
		m.Umask = snapshot.Umask(folder.Mode())
		err = w.Save(ctx, archive, m, r.Also)
	}
	if err != nil {
		return gone, err
	}
	if after, err := r.refsFingerprint(ctx); err != nil {
		return gone, err
	} else if after != before {
		return gone, fmt.Errorf("its index or a ref %w", safefs.ErrChanged)
	}
	if r.Home == "" {
		return gone, nil
	}
	return gone, archive.AddTree(ctx, snapshot.SectionHome, r.Home, func(entry safefs.Entry) bool {
		return IsCache(entry.Path, entry.Info.IsDir()) || entry.Path == r.SkipInHome
	})
}

func (r SaveRequest) refsFingerprint(ctx context.Context) (string, error) {
	if !r.UnchangedRefs {
		return "", nil
	}
	return snapshot.RefsFingerprint(ctx, r.Workspace.GitDir.Path, "")
}

// Saved describes the archive that Save has written.
type Saved struct {
	Digest
	Umask   fs.FileMode
	Dropped []string
}

func save(ctx context.Context, in SaveRequest, _ func() io.Reader, output io.Writer) (Saved, error) {
	var manifest snapshot.Manifest
	written := NewDigester()
	err := safefs.WriteArchive(io.MultiWriter(output, written), func(archive *safefs.Archive) error {
		gone, err := in.AddTo(ctx, archive, &manifest)
		if gone {
			return fmt.Errorf("%s is missing", in.Workspace.Files.Path)
		}
		return err
	})
	return Saved{written.Digest(), manifest.Umask, manifest.Dropped}, err
}

// Digest is the length and the hash of a stream.
type Digest struct {
	Length int64
	SHA256 string
}

// Digester works out the Digest of what is written to it.
type Digester struct {
	length int64
	sum    hash.Hash
}

// NewDigester starts with an empty stream.
func NewDigester() *Digester { return &Digester{sum: sha256.New()} }

func (d *Digester) Write(data []byte) (int, error) {
	d.length += int64(len(data))
	return d.sum.Write(data)
}

// Digest describes the stream so far.
func (d *Digester) Digest() Digest { return Digest{d.length, fmt.Sprintf("%x", d.sum.Sum(nil))} }

// IsCache reports whether a path of the sandbox's home holds only what tools download again.
func IsCache(name string, isFolder bool) bool {
	// pnpm keeps its store here where PNPM_HOME is ~/.local/bin. A program of that name is the user's.
	if name == ".local/bin/store" {
		return isFolder
	}
	return slices.Contains([]string{
		".cache", ".npm", ".yarn/berry/cache", ".pnpm-store", ".local/share/pnpm/store", ".bun/install/cache",
		"go/pkg", ".cargo/registry", ".cargo/git", ".rustup/toolchains", ".gradle/caches", ".gradle/wrapper",
		".m2/repository", ".nuget/packages", ".vscode-server/bin", ".cursor-server/bin",
		".yarn/berry/metadata", ".yarn/berry/index", ".local/share/uv/python", ".gem/gems", ".gem/cache",
		".gem/extensions", ".gem/specifications",
	}, name)
}
