package fileset

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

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
