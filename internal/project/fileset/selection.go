package fileset

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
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

// Watched is all the files of a checkout, and notes what is asked of them. It is safe for concurrent use.
type Watched struct {
	Folder
	selected Set

	mu         sync.Mutex
	unselected map[string]bool
	sums       map[string]string
}

// Watch returns the whole checkout of which selected is a part.
func Watch(selected Selected) *Watched {
	return &Watched{
		Folder: selected.Folder, selected: selected, unselected: map[string]bool{}, sums: map[string]string{},
	}
}

// Names is Folder.Names.
func (w *Watched) Names(name string) ([]string, error) {
	names, err := w.Folder.Names(name)
	if err != nil {
		return nil, err
	}
	selected, err := w.selected.Names(name)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && len(selected) < len(names) {
		w.unselected[name] = true
	}
	return names, err
}

// ReadEach is Folder.ReadEach.
func (w *Watched) ReadEach(ctx context.Context, names []string, use UseFunc) error {
	return w.Folder.ReadEach(ctx, names, func(name string, mode fs.FileMode, content io.Reader) error {
		hash := sha256.New()
		err := use(name, mode, io.TeeReader(content, hash))
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.unselected[name] {
			w.sums[name] = string(hash.Sum(nil))
		}
		return err
	})
}

// Asked lists the files and folders that were asked for and are not wholly
// selected. The digest changes with any selected file that was read.
func (w *Watched) Asked() (unselected []string, digest []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.unselected)), fmt.Appendf(nil, "%q", w.sums)
}
