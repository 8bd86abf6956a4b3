package fileset

import (
	"context"
	"slices"
	"strings"
	"sync"

	"foundry/internal/safefs"
	"foundry/worktree"
)

// Selection picks files of the user's checkout by what git makes of them. It is stored.
type Selection struct {
	Tracked bool `json:"tracked,omitempty"`
	// Untracked picks the files that git neither tracks nor ignores.
	Untracked bool `json:"untracked,omitempty"`
	// Include are globs of ignored files.
	Include []string `json:"include,omitempty"`
}

// Selected is the files that a Selection picks.
type Selected struct {
	Folder
	Selection Selection
	picked    func() ([]string, error)
}

// Of returns the picked files of a checkout. git is asked when they are first listed.
func (s Selection) Of(ctx context.Context, checkout Folder) Selected {
	return Selected{checkout, s, sync.OnceValues(func() ([]string, error) { return s.list(ctx, checkout.Path) })}
}

func (s Selection) list(ctx context.Context, dir string) (names []string, err error) {
	source := worktree.Source{Location: dir, Local: true}
	var tracked, untracked, included []string
	if s.Tracked {
		tracked, err = source.Tracked(ctx)
	}
	if s.Untracked && err == nil {
		untracked, err = source.Untracked(ctx)
	}
	if len(s.Include) > 0 && err == nil {
		included, err = source.Ignored(ctx, s.Include)
	}
	// An included symlink is copied as a link, so what it leads to has not been granted.
	included = slices.DeleteFunc(included, func(name string) bool {
		info, err := safefs.Dir(dir).Lstat(name)
		return err != nil || !info.Mode().IsRegular()
	})
	names = slices.Concat(tracked, untracked, included)
	slices.Sort(names)
	return names, err
}

// Names lists the picked file of that name, or those below that folder.
func (s Selected) Names(name string) ([]string, error) {
	picked, err := s.picked()
	if err != nil || !slices.ContainsFunc(picked, func(found string) bool {
		return name == "." || strings.HasPrefix(found, name)
	}) {
		return nil, err
	}
	names, err := s.Folder.Names(name)
	return slices.DeleteFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(picked, name)
		return !found
	}), err
}

// SelectionOf returns what picks the files of set, or nil if it has them all.
func SelectionOf(set Set) *Selection {
	if selected, ok := set.(Selected); ok {
		return &selected.Selection
	}
	return nil
}

// Has reports whether set, which may be nil, has a file of that name.
func Has(set Set, name string) (bool, error) {
	if set == nil {
		return false, nil
	}
	names, err := set.Names(name)
	return slices.Contains(names, name), err
}
