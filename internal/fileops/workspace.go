package fileops

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"foundry/internal/gitindex"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// The operations that look through a workspace.
var (
	// Fingerprint changes whenever a ref, the index or a file that git doesn't ignore does.
	Fingerprint = Op[FingerprintRequest, string]{"fingerprint", fingerprint, lookTimeout, 1 << 10}
	// Survey finds what a review has to know of the files before the sandbox's git reads them.
	Survey = Op[SurveyRequest, Surveyed]{"survey", survey, lookTimeout, smallResult}
	// Unsaved finds the ignored build output that an archive lacks.
	Unsaved = Op[snapshot.Workspace, snapshot.Paths]{"unsaved", unsaved, workTimeout, largeResult}
	// Sizes measures files, and folders with their content. It leaves out what is missing.
	Sizes = Op[Selection, snapshot.ByPath[int64]]{"sizes", sizes, workTimeout, largeResult}
)

// FingerprintRequest has a commit that counts for the fingerprint too.
type FingerprintRequest struct {
	Workspace snapshot.Workspace
	Commit    string
}

func fingerprint(ctx context.Context, in FingerprintRequest) (string, error) {
	refs, err := snapshot.RefsFingerprint(ctx, in.Workspace.GitDir.Path, in.Commit)
	if err != nil {
		return "", err
	}
	return in.Workspace.Fingerprint(ctx, refs)
}

// SurveyRequest says past which size a file is large.
type SurveyRequest struct {
	Dir   string
	Large int64
}

// Surveyed is the result of a Survey.
type Surveyed struct {
	// Count is the number of entries, ignored ones included.
	Count int
	// Nested has the folders in which git would obey a config that the sandbox can write.
	Nested snapshot.Paths
	Large  snapshot.ByPath[int64]
	// TooDeep is the first folder that was too deep to look into.
	TooDeep string
}

func survey(ctx context.Context, in SurveyRequest) (Surveyed, error) {
	found := Surveyed{Nested: snapshot.Paths{}, Large: snapshot.ByPath[int64]{}}
	err := safefs.WalkReadable(ctx, in.Dir, func(entry safefs.Entry) error {
		found.Count++
		switch info := entry.Info; {
		case info.Name() == ".git" && info.IsDir():
			return fs.SkipDir
		case errors.Is(entry.Unreadable, safefs.ErrTooDeep):
			found.TooDeep = cmp.Or(found.TooDeep, entry.Path)
		case entry.Inside != nil && isRepository(entry.Inside):
			found.Nested[entry.Path] = true
		case info.Mode().IsRegular() && info.Size() > in.Large && len(entry.Path) < gitindex.LongestName:
			found.Large[entry.Path] = info.Size()
		}
		return nil
	})
	return found, err
}

func isRepository(dir *safefs.Root) bool {
	has := func(name string) bool {
		_, err := dir.Lstat(name)
		return err == nil
	}
	return has(".git") || has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

func unsaved(ctx context.Context, w snapshot.Workspace) (snapshot.Paths, error) {
	return w.Unsaved(ctx)
}

func sizes(ctx context.Context, in Selection) (snapshot.ByPath[int64], error) {
	found := snapshot.ByPath[int64]{}
	for name := range in.Names {
		info, err := safefs.Dir(in.Dir).Lstat(name)
		if err == nil && !info.IsDir() {
			found[name] = info.Size()
		} else if err == nil {
			found[name] = 0
			err = safefs.WalkReadable(ctx, filepath.Join(in.Dir, name), func(entry safefs.Entry) error {
				found[name] += entry.Info.Size()
				return nil
			})
		}
		if err := safefs.IgnoreMissing(err); err != nil {
			return nil, err
		}
	}
	return found, nil
}
