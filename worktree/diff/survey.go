package diff

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/gitindex"
	"foundry/worktree"
)

// NestedRepositories lists the folders of the worktree in which the user's git would obey a config that the sandbox
// can write: checkouts, and bare repositories. In volumes there are none.
func NestedRepositories(ctx context.Context, c worktree.Checkout) ([]string, error) {
	if c.InVolumes() {
		return nil, nil
	}
	found, err := survey(ctx, c)
	return slices.Sorted(maps.Keys(found.Nested)), err
}

func survey(ctx context.Context, c worktree.Checkout) (fileops.Surveyed, error) {
	files, _ := worktree.Folders(c)
	return fileops.Survey.Once(ctx, c.Volumes, fileops.SurveyRequest{Dir: files.Path, Large: largestUncommitted})
}

func largestFirst(sizes map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), strings.Compare(a, b))
	})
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
