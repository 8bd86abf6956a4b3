package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/worktree"
)

// index is a temporary copy of the sandbox's index, and the tree that it holds.
type index struct {
	git        git.Repo
	file, tree string
}

func copyIndex(ctx context.Context, inside git.Repo) (index, error) {
	dir, err := inside.Guest.TempDir(ctx, worktree.GuestGitDir+"/index")
	return index{git: inside.WithIndex(dir + "/index"), file: dir + "/index"}, err
}

func readStaged(ctx context.Context, inside git.Repo) (x index, err error) {
	if x, err = copyIndex(ctx, inside); err == nil {
		x.tree, err = objectID(ctx, x.git, "write-tree")
	}
	return x, err
}

// readWorking stages the changes to tracked files. `git add --update` would also take a submodule that is merely
// behind for a change.
func readWorking(ctx context.Context, inside git.Repo) (x index, err error) {
	if x, err = copyIndex(ctx, inside); err != nil {
		return x, err
	}
	for _, step := range [][2]string{{"--diff-filter=D", "--force-remove"}, {"--diff-filter=d", "--add"}} {
		names, err := list(ctx, x.git, "diff-files", "-z", "--name-only", "--ignore-submodules=all", step[0])
		if err == nil && len(names) > 0 {
			err = x.git.Pipe(ctx, joined(names), nil, "update-index", step[1], "-z", "--stdin")
		}
		if err != nil {
			return x, err
		}
	}
	x.tree, err = objectID(ctx, x.git, "write-tree")
	return x, err
}

// checkOut moves the index on to another tree. It returns a new folder, in which git has written just the files that
// change, through their filters and within a sparse checkout's bounds.
func (x index) checkOut(ctx context.Context, tree string) (dir string, err error) {
	if dir, err = x.git.Guest.TempDir(ctx, ""); err != nil {
		return "", err
	}
	x.git.WorkTree, x.git.Checkout = dir, dir
	return dir, x.git.Run(ctx, "read-tree", "-m", "-u", x.tree, tree)
}

// Change is a path that differs between the files as they were read and as they are to be.
type Change struct {
	Path string
	// Before and After are git's modes, and ID is that of the content before.
	Before, After, ID string
}

// IsFile reports whether one of a Change's modes is that of a file or a symlink.
func IsFile(mode string) bool { return mode != "000000" && mode != git.ModeGitlink }

func listChanges(ctx context.Context, inside git.Repo, from, to string) (changes []Change, err error) {
	const longestPath = 4096
	fields, err := list(ctx, inside, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	for pair := range slices.Chunk(fields, 2) {
		facts := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		if len(pair) != 2 || len(facts) != 5 || len(pair[1]) > longestPath {
			return nil, errors.New("git in the sandbox gave no list of changes")
		}
		changes = append(changes, Change{Path: pair[1], Before: facts[0], After: facts[1], ID: facts[2]})
	}
	return changes, err
}

// Edited lists the files among the Changes that no longer have the content that the draft builds on. It goes by a new
// index, since the sandbox's own may tell git to overlook a file.
func (d Draft) Edited(ctx context.Context) ([]string, error) {
	var entries []string
	for _, change := range d.Changes {
		if IsFile(change.Before) {
			entries = append(entries, change.Before+" "+change.ID+"\t"+change.Path)
		}
	}
	g := d.inside.WithIndex(d.Index + ".edited")
	if err := g.Pipe(ctx, joined(entries), nil, "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	if err := g.Run(ctx, "update-index", "-q", "--refresh"); err != nil {
		return nil, err
	}
	return list(ctx, g, "diff-files", "-z", "--name-only", "--diff-filter=d")
}

func unmergedPaths(ctx context.Context, g git.Repo) ([]string, error) {
	entries, err := list(ctx, g, "ls-files", "-z", "--unmerged")
	for i, entry := range entries {
		_, entries[i], _ = strings.Cut(entry, "\t")
	}
	return slices.Compact(entries), err
}

// list runs a command that prints NUL-terminated fields.
func list(ctx context.Context, g git.Repo, args ...string) (fields []string, err error) {
	const longest = 32 << 20
	err = g.Read(ctx, nil, func(output io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(output, longest+1))
		if len(text) > longest {
			return fmt.Errorf("the list of changed files is larger than the limit of %d MiB", longest>>20)
		}
		fields = git.Fields(string(text))
		return err
	}, args...)
	return fields, err
}

func joined(fields []string) io.Reader { return strings.NewReader(strings.Join(fields, "\x00")) }
