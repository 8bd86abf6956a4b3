package diff

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"foundry/internal/git"
	"foundry/internal/gitindex"
	"foundry/worktree"
)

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

func findCrowded(ctx context.Context, guest worktree.Guest) (crowded crowdedFolder, err error) {
	const script = worktree.GuestGit + "g ls-files -z --others --exclude-standard"
	err = git.Connect(
		func(w io.Writer) error { return guest(ctx, nil, w, script) },
		func(names io.Reader) (err error) {
			crowded, err = chooseCrowded(names, mostNewFiles)
			return err
		})
	return crowded, err
}

// chooseCrowded reads paths that end in NUL, and picks the smallest folder without which at most limit remain.
func chooseCrowded(names io.Reader, limit int) (crowdedFolder, error) {
	const deepest, mostFolders = 4, 100_000
	total, counts := 0, map[string]int{}
	capped := &io.LimitedReader{R: names, N: git.LargestGitOutput}
	for in := bufio.NewReaderSize(capped, 2*gitindex.LongestIndexName); ; total++ {
		name, err := in.ReadSlice(0)
		if capped.N == 0 {
			return crowdedFolder{}, fmt.Errorf("the names of the new files pass the limit of %d MiB", git.LargestGitOutput>>20)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return crowdedFolder{}, err
		}
		parts := strings.SplitN(string(name), "/", deepest+1)
		for depth := 1; depth < len(parts); depth++ {
			if folder := strings.Join(parts[:depth], "/"); counts[folder] > 0 || len(counts) < mostFolders {
				counts[folder]++
			}
		}
	}
	if total <= limit {
		return crowdedFolder{}, nil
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
