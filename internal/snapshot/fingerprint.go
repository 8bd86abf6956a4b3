package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"foundry/internal/safefs"
)

// Fingerprint changes when refs does, or a file that isn't ignored. It goes by sizes and times, and changes nothing.
func (w Workspace) Fingerprint(ctx context.Context, refs string) (string, error) {
	filter := newFilter(w)
	return fingerprint(ctx, refs, w.Files.Path, func(entry safefs.Entry) bool {
		return !isGitFile(entry) && !filter.ignores(entry)
	})
}

// RefsFingerprint changes when commit does, or the HEAD, index, refs or packs of a git directory.
func RefsFingerprint(ctx context.Context, gitDir, commit string) (string, error) {
	return fingerprint(ctx, commit, gitDir, func(entry safefs.Entry) bool {
		top, _, _ := strings.Cut(entry.Path, "/")
		return slices.Contains([]string{"refs", "HEAD", "index", "packed-refs"}, top) ||
			entry.Path == "objects" || entry.Path == "objects/pack" || path.Dir(entry.Path) == "objects/pack"
	})
}

// fingerprint sums up seed and the entries of dir that count. It doesn't enter a folder that doesn't count.
func fingerprint(ctx context.Context, seed, dir string, counts func(safefs.Entry) bool) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, seed)
	err := safefs.WalkReadable(ctx, dir, func(entry safefs.Entry) error {
		switch info, counted := entry.Info, counts(entry); {
		case !counted && info.IsDir():
			return fs.SkipDir
		// A folder's own time is left out, since every passing lock file changes it.
		case counted && (!info.IsDir() || entry.Unreadable != nil):
			fmt.Fprintf(sum, "%s\x00%d %d %d\n", entry.Path, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

// ChangedSince reports whether anything in dir that a snapshot would keep has changed since one was begun. Nothing
// else may write dir meanwhile. A missing one is unchanged.
func ChangedSince(ctx context.Context, dir string, saved Manifest, began time.Time) (changed bool, err error) {
	// A file's time comes from a clock that lags by a tick. One in the future is no sign of an edit.
	const tick = 10 * time.Millisecond
	recent := func(info fs.FileInfo) bool {
		return info.ModTime().After(began.Add(-tick)) && !info.ModTime().After(time.Now())
	}
	top, err := safefs.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil || recent(top) {
		return true, err
	}
	err = safefs.WalkUnlocking(ctx, dir, func(entry safefs.Entry) error {
		switch {
		case entry.Info.IsDir() && (changed || slices.Contains(saved.Dropped, entry.Path+"/")):
			return fs.SkipDir
		case errors.Is(entry.Unreadable, safefs.ErrTooDeep):
			changed = true // no snapshot has such a folder
			return fs.SkipDir
		case recent(entry.Info) && !slices.Contains(saved.Dropped, entry.Path):
			changed = true
		}
		return nil
	})
	return changed, err
}
