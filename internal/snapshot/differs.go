package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"

	"foundry/internal/safefs"
)

// Differs reports whether the files differ from Base, as `git status` would see them: ignored files and empty folders
// don't count. What lies at or below the paths in same is taken to be as Base has it, and need not exist.
func (w Workspace) Differs(ctx context.Context, same Paths, umask fs.FileMode) (bool, error) {
	filter, missing := newFilter(w), maps.Clone(w.Base)
	filter.likeGit = true
	maps.DeleteFunc(missing, func(name string, _ Blob) bool { return same[name] })
	errDiffers := errors.New("differs")
	err := safefs.WalkUnlocking(ctx, w.Files.Path, func(entry safefs.Entry) error {
		blob, tracked := w.Base[entry.Path]
		delete(missing, entry.Path)
		switch ignored := filter.ignores(entry); {
		case same[entry.Path] && entry.Info.IsDir():
			return fs.SkipDir
		case same[entry.Path], !tracked && (ignored || entry.Info.IsDir()), entry.Info.IsDir() && blob.Mode.IsDir():
			return nil
		case !tracked:
			return errDiffers
		}
		matches, err := blob.matches(ctx, entry, umask)
		if err == nil && !matches && entry.Info.Mode().IsRegular() && entry.Info.Mode()&0o100 == blob.Mode&0o100 {
			matches, err = blob.matchesConverted(ctx, entry)
		}
		if err == nil && !matches {
			return errDiffers
		}
		return err
	})
	if errors.Is(err, errDiffers) {
		return true, nil
	}
	return len(missing) > 0, err
}

// matchesConverted reports whether the blob is what git makes of a file: the same, its LFS pointer, or its text with
// other line ends. It knows no other filter.
func (b Blob) matchesConverted(ctx context.Context, entry safefs.Entry) (bool, error) {
	const largestText = 8 << 20
	f, err := entry.Open()
	if err != nil {
		return false, err
	}
	// Hashing a large file's holes could take hours.
	if sparse, err := safefs.HasHoles(f, entry.Info.Size()); err != nil || sparse && entry.Info.Size() > largestText {
		return false, errors.Join(err, f.Close())
	}
	content, sum := safefs.Interruptible(ctx, f), sha256.New()
	text, err := io.ReadAll(io.TeeReader(io.LimitReader(content, largestText), sum))
	rest, unread := io.Copy(sum, content)
	if err := errors.Join(err, unread, f.Close()); err != nil {
		return false, err
	}
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n"
	return b.is(fmt.Appendf(nil, pointer, sum.Sum(nil), int64(len(text))+rest)) ||
		rest == 0 && (b.is(text) || b.is(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))), nil
}

func (b Blob) is(content []byte) bool {
	sum := b.newHash()
	fmt.Fprintf(sum, "blob %d\x00%s", len(content), content)
	return fmt.Sprintf("%x", sum.Sum(nil)) == b.ID
}
