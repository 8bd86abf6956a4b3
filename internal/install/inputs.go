package install

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// mostInputGlobs bounds the globs of one list, as each is tried on every file.
const mostInputGlobs = 256

// isTame reports whether a glob is well formed, and can't take exponential time.
func isTame(glob string) bool {
	return len(glob) <= 1024 && strings.Count(glob, "*") <= 8 && strings.Count(glob, ",") <= 16 &&
		strings.Count(glob, "{") <= 2 && doublestar.ValidatePattern(glob)
}

// literal returns the glob that matches just name.
func literal(name string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`).Replace(name)
}

// ErrTooManyInputs says that a step's inputs can't be told in good time, so that it can't be cached.
var ErrTooManyInputs = errors.New("its inputs are named by too many globs, or by too intricate a one")

// Inputs are the files that a step's result depends on.
type Inputs struct {
	// Files has those of the commit, by path.
	Files map[string]git.Entry

	step  Step
	tree  *git.Tree
	globs []string
	named map[string]bool
}

// InputsIn finds the step's inputs in a commit. more are globs for further ones.
func (s Step) InputsIn(tree *git.Tree, more []string) (Inputs, error) {
	in := Inputs{Files: map[string]git.Entry{}, step: s, tree: tree, named: map[string]bool{}}
	for _, name := range s.files {
		in.named[name] = true
	}
	in.globs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.paths, more))))
	isWild := func(glob string) bool { return !isTame(glob) }
	if len(in.globs) > mostInputGlobs || slices.ContainsFunc(in.globs, isWild) {
		return in, ErrTooManyInputs
	}
	for name, entry := range tree.Entries {
		if entry.Mode == git.ModeGitlink || in.covers(name) {
			in.Files[name] = entry
		}
	}
	return in, nil
}

func (in Inputs) covers(name string) bool {
	dir, base := path.Split(name)
	matches := func(text string) func(string) bool {
		return func(glob string) bool { return doublestar.MatchUnvalidated(glob, text) }
	}
	// Tools read settings from the folders above too.
	own := in.step.Dir + "/"
	near := in.step.Dir == "." || strings.HasPrefix(name, own) || strings.HasPrefix(own, dir)
	return in.named[name] || near && slices.ContainsFunc(in.step.names, matches(base)) ||
		slices.ContainsFunc(in.globs, matches(name))
}

// Linked reports whether an input is a symlink, behind which a file could change unseen.
func (in Inputs) Linked() bool {
	for name, entry := range in.Files {
		if entry.Mode == git.ModeSymlink && path.Dir(name) == in.step.Dir {
			return true
		}
	}
	return false
}

// Changed reports whether a workspace has other inputs than the commit.
func (in Inputs) Changed(ctx context.Context, workspace safefs.Dir) (changed bool, err error) {
	var names []string
	err = safefs.WalkReadable(ctx, string(workspace), func(entry safefs.Entry) error {
		name := entry.Info.Name()
		tracked, isTracked := in.tree.Entries[entry.Path]
		switch {
		case entry.Info.IsDir() && (tracked.Mode == git.ModeGitlink || name == "node_modules" || name == VirtualEnv):
			return fs.SkipDir
		case !entry.Info.IsDir() && !isTracked && in.covers(entry.Path):
			changed = true
		}
		return nil
	})
	if err != nil || changed {
		return changed, err
	}
	for name, entry := range in.Files {
		// A sparse checkout lacks whole folders.
		if entry.FileMode().IsRegular() && workspace.Exists(path.Dir(name)) {
			names = append(names, name)
		}
	}
	err = in.tree.ReadEach(ctx, names, func(name string, _ fs.FileMode, content io.Reader) error {
		committed, present := sha256.New(), sha256.New()
		size, err := io.Copy(committed, content)
		if err != nil {
			return err
		}
		file, unreadable := workspace.Open(name)
		if unreadable == nil {
			_, unreadable = io.Copy(present, io.LimitReader(file, size+1))
			err = file.Close()
		}
		changed = changed || unreadable != nil || !bytes.Equal(committed.Sum(nil), present.Sum(nil))
		return err
	})
	return changed, err
}
