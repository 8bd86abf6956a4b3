package diff

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/gitindex"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// surveyed is what a review has to know of the files before the sandbox's git reads them.
type surveyed struct {
	count   int // of entries, ignored ones included
	nested  []string
	large   []string // files past largestUncommitted, the largest first
	tooDeep string   // the first folder that was too deep to look into
}

// NestedRepositories lists the folders of the worktree in which git would obey a config that the sandbox can write:
// checkouts, and bare repositories.
func NestedRepositories(ctx context.Context, c worktree.Checkout) ([]string, error) {
	found, err := survey(ctx, c)
	return found.nested, err
}

func survey(ctx context.Context, c worktree.Checkout) (found surveyed, err error) {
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
		case info.Mode().IsRegular() && info.Size() > largestUncommitted && len(entry.Path) < gitindex.LongestName:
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

// mostNewFiles bounds how many untracked files a diff has git read, which takes most of its time.
const mostNewFiles = 50_000

// crowdedFolder is a folder whose new files a diff leaves out. Its path is "." for the top, and "" for none.
type crowdedFolder struct {
	path  string
	files int
}

func (f crowdedFolder) warning() string {
	where := ""
	if f.path != "." {
		where = " in " + f.path + "/"
	}
	return fmt.Sprintf("%d new files%s are left out, to stay within the limit of %d; ignore or commit them",
		f.files, where, mostNewFiles)
}

// chooseCrowded reads paths that end in NUL, and picks the smallest folder without which at most limit remain.
func chooseCrowded(names io.Reader, limit int) (none crowdedFolder, err error) {
	const deepest, mostFolders = 4, 100_000
	total, counts := 0, map[string]int{}
	capped := &io.LimitedReader{R: names, N: git.LargestOutput}
	for in := bufio.NewReaderSize(capped, 2*gitindex.LongestName); ; total++ {
		name, err := in.ReadSlice(0)
		if capped.N == 0 {
			return none, fmt.Errorf("the names of the new files pass the limit of %d MiB", git.LargestOutput>>20)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return none, err
		}
		parts := strings.SplitN(string(name), "/", deepest+1)
		for depth := 1; depth < len(parts); depth++ {
			if folder := strings.Join(parts[:depth], "/"); counts[folder] > 0 || len(counts) < mostFolders {
				counts[folder]++
			}
		}
	}
	if total <= limit {
		return none, nil
	}
	best := crowdedFolder{".", total}
	for folder, files := range counts {
		// Of a folder and one inside it that hold the same files, the inner one sorts last.
		narrower := files < best.files || files == best.files && (best.path == "." || folder > best.path)
		if total-files <= limit && narrower {
			best = crowdedFolder{folder, files}
		}
	}
	return best, nil
}
