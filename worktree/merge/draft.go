package merge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// draft is where git works out a merge: a copy of the user's index, and an empty folder in which git writes just the
// files that change.
type draft struct {
	intent *intent
	git    git.Repo
}

// merge makes the draft, and merges tip into it. A conflict is no error.
func (d draft) merge(ctx context.Context, head, tip string, bases []string) error {
	p, folder := d.intent, safefs.Dir(d.intent.Files)
	err := errors.Join(p.draftDir().Make(0o700), folder.Make(0o700),
		folder.WriteFile(".gitignore", []byte("*\n"), 0o644), folder.MkdirAll(newFiles), folder.MkdirAll(oldFiles),
		p.copyIndex(draftIndex), p.copyIndex(oldIndex))
	if err != nil {
		return err
	}
	if slices.Equal(bases, []string{head}) {
		return d.git.Run(ctx, "read-tree", "-m", "-u", head, tip)
	}
	if err := d.mergeDiverged(ctx, head, tip, bases); err != nil {
		return err
	}
	return d.applyMergedAttributes(ctx, head)
}

// keepIndexTime comes after the last change to the draft's index. By an index's time git tells which files it must
// read to see a change, and it couldn't look at them here.
func (d draft) keepIndexTime() error {
	return safefs.In(string(d.intent.draftDir()), func(dir *safefs.Root) error {
		old, err := dir.Lstat(oldIndex)
		if err != nil {
			return err
		}
		return dir.SetModTime(draftIndex, old.ModTime())
	})
}

func (d draft) mergeDiverged(ctx context.Context, head, tip string, bases []string) error {
	// With renamed folders followed, a file could land elsewhere than `foundry diff` showed. A recent git takes no
	// attributes from the index while it merges, and the folder has none.
	g := d.git.WithConfig("merge.directoryRenames=false").WithEnv("GIT_ATTR_SOURCE=" + head)
	// Unlike `git merge`, this takes the bases, and leaves the refs alone.
	args := append([]string{"merge-recursive", "--histogram"}, bases...)
	failed := g.Run(ctx, append(args, "--", "HEAD", tip)...)
	if git.ExitCode(failed) != 1 {
		return failed
	}
	conflicts, err := d.git.Output(ctx, "ls-files", "--unmerged", "-z")
	if err != nil || conflicts == "" {
		return cmp.Or(err, failed)
	}
	return d.forwardSubmodules(ctx, conflicts)
}

// forwardSubmodules resolves each submodule that both sides moved along one line of history, as `git merge` does. The
// draft has no submodules in which git could look. conflicts is what `ls-files --unmerged -z` gave.
func (d draft) forwardSubmodules(ctx context.Context, conflicts string) error {
	stages := map[string][]string{}
	for _, line := range git.Fields(conflicts) {
		facts, name, _ := strings.Cut(line, "\t")
		if entry := strings.Fields(facts); entry[0] == git.ModeGitlink {
			stages[name] = append(stages[name], entry[1])
		}
	}
	for name, ids := range stages {
		if len(ids) != 3 {
			continue
		}
		submodule := git.Repo{Dir: filepath.Join(d.intent.Checkout, name, ".git"), AsUser: true}
		later, err := laterCommit(ctx, submodule.WithEnv("GIT_NO_LAZY_FETCH=1"), ids[0], ids[1], ids[2])
		if err == nil && later != "" {
			err = d.git.Run(ctx, "update-index", "--add", "--cacheinfo", git.ModeGitlink+","+later+","+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// laterCommit returns the one of two descendants of base that contains the other, or "".
func laterCommit(ctx context.Context, g git.Repo, base, ours, theirs string) (string, error) {
	for earlier, later := range map[string]string{ours: theirs, theirs: ours} {
		inLine, err := g.IsAncestor(ctx, base, earlier)
		if inLine {
			inLine, err = g.IsAncestor(ctx, earlier, later)
		}
		switch {
		case git.ExitCode(err) == 128: // the submodule is not checked out, or lacks a commit
			return "", nil
		case err != nil || inLine:
			return later, err
		}
	}
	return "", nil
}

// applyMergedAttributes writes the draft's files again if the merge has changed the attributes.
func (d draft) applyMergedAttributes(ctx context.Context, head string) error {
	out, err := d.git.Output(ctx, "diff-index", "--cached", "--name-only", "--no-renames", "-z", "--diff-filter=ADMT",
		head, "--")
	names, isAttributes := git.Fields(out), func(name string) bool { return path.Base(name) == ".gitattributes" }
	if err != nil || !slices.ContainsFunc(names, isAttributes) {
		return err
	}
	merged, err := listIndex(ctx, d.git)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !merged[name].isFile() || merged[name].unwatched })
	// Git leaves alone a file that it takes to be up to date.
	if err := safefs.Dir(d.git.WorkTree).RemoveAll(names...); err != nil {
		return err
	}
	list := strings.NewReader(strings.Join(names, "\x00"))
	return d.git.Pipe(ctx, list, nil, "checkout-index", "--index", "-z", "--stdin")
}

// listMoves compares the draft with the user's index. Removals come first, to make room.
func (d draft) listMoves(ctx context.Context, before, after index) ([]fileMove, error) {
	// changed says of each path whether the file that is there has to go.
	changed := map[string]bool{}
	for _, entries := range []index{before, after} {
		for name := range entries {
			if now := after[name].state; now != before[name].state {
				changed[name] = now != unmerged
			}
		}
	}
	err := safefs.Walk(ctx, d.git.WorkTree, func(entry safefs.Entry) error {
		if !entry.Info.IsDir() {
			changed[entry.Path] = true
			// In a conflict between a file and a folder, the file gets another name.
			for dir := path.Dir(entry.Path); dir != "."; dir = path.Dir(dir) {
				if before[dir].isFile() {
					changed[dir] = true
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var removals, moves []fileMove
	err = d.intent.withMover(func(m fileMover) (err error) {
		for _, name := range slices.Sorted(maps.Keys(changed)) {
			move := fileMove{Path: []byte(name), Entry: before[name].state}
			if move.New, err = checksum(m.draft, newFiles+name); err == nil && changed[name] && before[name].isFile() {
				move.Old, err = checksum(m.checkout, name)
			}
			if err := errors.Join(err, context.Cause(ctx)); err != nil {
				return err
			}
			// Outside a sparse checkout's folders, git makes none.
			_, noFolder := m.draft.Lstat(newFiles + name)
			move.Submodule = strings.HasPrefix(after[name].state, git.ModeGitlink) && noFolder == nil
			if move.New == "" {
				removals = append(removals, move)
			} else {
				moves = append(moves, move)
			}
		}
		return nil
	})
	return append(removals, moves...), err
}
