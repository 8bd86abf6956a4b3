package diff

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"foundry/internal/gitindex"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// survey is what a review has to know of the files before the sandbox's git reads them.
type survey struct {
	count   int // of entries, ignored ones included
	nested  []string
	large   []string // files past largestUncommitted, the largest first
	tooDeep string   // the first folder that wasn't looked into for its depth
}

// NestedRepositories lists the folders of the worktree in which git would obey
// a config that the sandbox can write: checkouts, and bare repositories.
func NestedRepositories(ctx context.Context, c worktree.Checkout) ([]string, error) {
	found, err := surveyFiles(ctx, c)
	return found.nested, err
}

func surveyFiles(ctx context.Context, c worktree.Checkout) (found survey, err error) {
	sizes := map[string]int64{}
	err = safefs.WalkReadable(ctx, c.Dir(), func(entry safefs.Entry) error {
		found.count++
		switch info := entry.Info; {
		case info.Name() == ".git" && info.IsDir():
			return fs.SkipDir
		case errors.Is(entry.Unreadable, safefs.ErrTooDeep):
			found.tooDeep = cmp.Or(found.tooDeep, entry.Path)
		case entry.Inside != nil && isRepository(entry.Inside):
			found.nested = append(found.nested, entry.Path)
		case info.Mode().IsRegular() && info.Size() > largestUncommitted && len(entry.Path) < gitindex.LongestIndexName:
			found.large, sizes[entry.Path] = append(found.large, entry.Path), info.Size()
		}
		return nil
	})
	slices.SortStableFunc(found.large, func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	return found, err
}

func isRepository(dir *safefs.Root) bool {
	has := func(name string) bool {
		_, err := dir.Lstat(name)
		return err == nil
	}
	return has(".git") || has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}
