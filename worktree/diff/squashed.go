package diff

import (
	"context"
	"crypto/sha256"
	"hash"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/git"
)

// How far the search for a squash goes, in the newest commits of each side.
const (
	mostOwnCommits    = 100
	mostBranchCommits = 5000
	// mostPaths fit a command line. With more, the search reads the changes to all files.
	mostPaths = 500
)

// Squashed returns the newest commit after from, and up to tip, whose changes the branches have under other ids: as
// one squash, as several, or commit by commit after a rebase. It returns "" if there is none.
func Squashed(ctx context.Context, g git.Repo, from, tip string, branches []string) (newest string, err error) {
	own, err := listCommits(ctx, g, mostOwnCommits, "--ancestry-path", "--topo-order", tip, "^"+from)
	if err != nil || len(own) == 0 {
		return "", err
	}
	theirs, err := listCommits(ctx, g, mostBranchCommits, append([]string{"--no-merges", "^" + tip}, branches...)...)
	if err != nil || len(theirs) == 0 {
		return "", err
	}
	names, err := g.OutputWith(ctx, against(own, from), "diff-tree", "--stdin", "-r", "-z", "--name-only",
		"--no-commit-id", "--ignore-submodules=none")
	if err != nil || names == "" {
		return "", err
	}
	paths := slices.Compact(slices.Sorted(slices.Values(git.Fields(names))))
	if len(paths) > mostPaths {
		paths = nil
	}
	made, err := changesOf(ctx, g, against(theirs, ""), paths)
	unused := map[change]int{}
	for _, c := range slices.Concat(slices.Collect(maps.Values(made))...) {
		unused[c]++
	}
	for err == nil && len(made) > 0 && len(own) > 0 {
		var since map[string][]change
		if since, err = changesOf(ctx, g, against(own, from), nil); err != nil {
			break
		}
		at := slices.IndexFunc(own, func(commit string) bool {
			// Commits that undo each other are merged only along with others.
			lacked := func(c change) bool { return unused[c] == 0 }
			return (len(since[commit]) > 0 || newest != "") && !slices.ContainsFunc(since[commit], lacked)
		})
		if at < 0 {
			break
		}
		for _, c := range since[own[at]] {
			unused[c]--
		}
		newest, from, own = own[at], own[at], own[:at]
	}
	return newest, err
}

// against is the input that has diff-tree compare each commit with from, or with its parent if that is empty.
func against(commits []string, from string) io.Reader {
	end := strings.TrimSuffix(" "+from, " ") + "\n"
	return strings.NewReader(strings.Join(commits, end) + end)
}

// change is the hash of what happened to one file, wherever in it. Unlike git's patch id it heeds white space, so that
// a later fix of indentation isn't taken for merged. It has one line of context, which is as much as is the same on
// both sides of any merge with no conflict.
type change [sha256.Size]byte

// changesOf returns the changes to paths, or to all files, by commit. It leaves out the commits that have none.
func changesOf(ctx context.Context, g git.Repo, commits io.Reader, paths []string) (map[string][]change, error) {
	args := []string{
		"diff-tree", "--stdin", "-r", "-M", "--patch", "--unified=1", "--full-index", "--no-ext-diff", "--no-textconv",
		"--ignore-submodules=none", "--",
	}
	out, err := g.WithEnv("GIT_LITERAL_PATHSPECS=1").OutputWith(ctx, commits, append(args, paths...)...)
	if err != nil {
		return nil, err
	}
	changes := map[string][]change{}
	var commit, blobs string
	var file hash.Hash
	endFile := func() {
		if file != nil {
			changes[commit], file = append(changes[commit], change(file.Sum(nil))), nil
		}
	}
	for line := range strings.SplitSeq(out, "\n") {
		switch word, _, _ := strings.Cut(line, " "); {
		case git.IsObjectID(line):
			endFile()
			commit = line
		case word == "diff":
			endFile()
			file = sha256.New()
			file.Write([]byte(line + "\n"))
		case word == "index":
			blobs = line
		case file == nil, word == "@@", word == "similarity":
		case word == "Binary":
			file.Write([]byte(blobs + "\n"))
		default:
			file.Write([]byte(line + "\n"))
		}
	}
	endFile()
	return changes, nil
}

func listCommits(ctx context.Context, g git.Repo, most int, args ...string) ([]string, error) {
	out, err := g.Output(ctx, slices.Concat([]string{"rev-list", "-n", strconv.Itoa(most)}, args, []string{"--"})...)
	return strings.Fields(out), err
}
