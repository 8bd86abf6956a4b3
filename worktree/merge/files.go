package merge

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"foundry/internal/crashpoint"
	"foundry/internal/git"
	"foundry/internal/safefs"
)

// fileMove is what a merge does at one path of the checkout. The file that is there
// goes to the draft's old/, and the one in its new/ takes the place. Each step is one
// rename, so the draft shows how far a move got, and no file is ever half written.
type fileMove struct {
	Path []byte `json:"path"` // JSON's strings hold only UTF-8
	// Entry is what the index had for the path.
	Entry string `json:"entry,omitempty"`
	// Old and New are the files' checksums, and empty where there is no file.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Submodule asks for an empty folder.
	Submodule bool `json:"submodule,omitempty"`
}

func (f fileMove) name() string { return string(f.Path) }

const (
	newFiles = "new/"
	oldFiles = "old/"
)

// absent reports whether err says that a path leads nowhere, short of following a symlink.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, safefs.ErrUnsafe)
}

// checksum tells a file's kind and content. It is empty for a folder, as for nothing.
func checksum(root *safefs.Root, name string) (string, error) {
	info, err := root.Lstat(name)
	switch {
	case absent(err), err == nil && info.IsDir():
		return "", nil
	case err != nil:
		return "", err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := root.Readlink(name)
		return fmt.Sprintf("symlink %x", sha256.Sum256([]byte(target))), err
	case !info.Mode().IsRegular():
		return "special", nil
	}
	f, err := root.Open(name)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%o %x", info.Mode().Perm(), sum.Sum(nil)), errors.Join(err, f.Close())
}

// fileMover has the checkout and the draft's folder of files open.
type fileMover struct{ checkout, draft *safefs.Root }

func (p *intent) withMover(use func(fileMover) error) error {
	return safefs.In(p.Checkout, func(checkout *safefs.Root) error {
		return safefs.In(p.Files, func(draft *safefs.Root) error { return use(fileMover{checkout, draft}) })
	})
}

func (p *intent) moveFiles(ctx context.Context) error {
	return p.withMover(func(m fileMover) error {
		for i, move := range p.Plan.Moves {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if moved, err := m.move(move, oldFiles+strconv.Itoa(i)); err != nil {
				return err
			} else if !moved {
				return wouldOverwrite(p.Sandbox, []string{move.name()})
			}
		}
		return nil
	})
}

// move reports false if the user has changed the path since it was checked.
func (m fileMover) move(move fileMove, oldName string) (bool, error) {
	if move.Old != "" {
		if now, err := checksum(m.checkout, move.name()); now != move.Old {
			return false, err
		}
		err := m.checkout.Rename(move.name(), m.draft, oldName)
		if err := errors.Join(err, crashpoint.At("merge.aside")); err != nil {
			return false, err
		}
		// An edit that came just before the rename has gone along with the file.
		if now, err := checksum(m.draft, oldName); now != move.Old {
			return false, err
		}
	}
	if move.New == "" {
		return true, nil
	}
	placed, err := m.place(newFiles+move.name(), move.name())
	return placed, errors.Join(err, crashpoint.At("merge.placed"))
}

// place moves a file of the draft to name, unless a file is in the way.
func (m fileMover) place(from, name string) (bool, error) {
	if free, err := m.makeFolder(path.Dir(name)); !free {
		return false, err
	}
	if free, err := removeEmpty(m.checkout, name); !free {
		return false, err
	}
	return true, m.draft.Rename(from, m.checkout, name)
}

// makeFolder reports false if a file is in the way.
func (m fileMover) makeFolder(dir string) (bool, error) {
	if info, err := m.checkout.Lstat(dir); !absent(err) {
		return err == nil && info.IsDir(), err
	}
	if made, err := m.makeFolder(path.Dir(dir)); !made {
		return false, err
	}
	if err := m.checkout.MkdirAll(dir); err != nil {
		return false, err
	}
	// Git has made the draft's folder by the user's umask.
	if like, err := m.draft.Lstat(newFiles + dir); err == nil && like.IsDir() {
		return true, m.checkout.Chmod(dir, like.Mode())
	}
	return true, nil
}

// removeEmpty removes name if it holds nothing but folders, and reports whether it is gone.
func removeEmpty(root *safefs.Root, name string) (bool, error) {
	if info, err := root.Lstat(name); absent(err) {
		return true, nil
	} else if err != nil || !info.IsDir() {
		return false, err
	}
	entries, err := root.ReadDir(name)
	if err != nil {
		return false, err
	}
	for _, entry := range entries {
		if gone, err := removeEmpty(root, name+"/"+entry.Name()); !gone {
			return false, err
		}
	}
	return true, root.Remove(name)
}

// moveBack undoes the moves, and lists the paths that it leaves because the user has changed them.
func (p *intent) moveBack(staged index) (kept []string, err error) {
	// `git clean` may have taken it.
	if err := safefs.Dir(p.Files).Make(0o700); err != nil {
		return nil, err
	}
	err = p.withMover(func(m fileMover) error {
		for i, move := range slices.Backward(p.Plan.Moves) {
			restaged := staged[move.name()].state != move.Entry
			if back, err := m.moveBack(move, oldFiles+strconv.Itoa(i), restaged); err != nil {
				return err
			} else if !back {
				kept = append(kept, move.name())
			}
			if move.Old == "" && move.New != "" {
				if err := p.pruneFolders(m.checkout, path.Dir(move.name())); err != nil {
					return err
				}
			}
		}
		return nil
	})
	slices.Sort(kept)
	return kept, err
}

func (m fileMover) moveBack(move fileMove, oldName string, restaged bool) (bool, error) {
	_, noNew := m.draft.Lstat(newFiles + move.name())
	_, noOld := m.draft.Lstat(oldName)
	placed, savedOld := move.New != "" && noNew != nil, noOld == nil
	now, err := checksum(m.checkout, move.name())
	switch {
	case err != nil:
		return false, err
	case now == move.Old, !placed && !savedOld && now != "":
		return true, nil
	case restaged, placed && now != move.New, move.Old != "" && !savedOld:
		return false, nil
	}
	if placed {
		if err := m.draft.MkdirAll(path.Dir(newFiles + move.name())); err != nil {
			return false, err
		}
		if err := m.checkout.Rename(move.name(), m.draft, newFiles+move.name()); err != nil {
			return false, err
		}
	}
	if !savedOld {
		return true, nil
	}
	return m.place(oldName, move.name())
}

// tidyFolders removes the folders that a merge has left empty, and makes those of new submodules.
func (p *intent) tidyFolders() error {
	return safefs.In(p.Checkout, func(checkout *safefs.Root) (err error) {
		for _, move := range p.Plan.Moves {
			switch _, missing := checkout.Lstat(move.name()); {
			case move.Submodule && errors.Is(missing, fs.ErrNotExist):
				err = errors.Join(err, checkout.MkdirAll(move.name()))
			case move.Submodule, move.New != "":
			case strings.HasPrefix(move.Entry, git.ModeGitlink):
				err = errors.Join(err, p.pruneFolders(checkout, move.name()))
			case move.Old != "":
				err = errors.Join(err, p.pruneFolders(checkout, path.Dir(move.name())))
			}
		}
		return err
	})
}

// pruneFolders removes dir and its parents as far as they are empty.
func (p *intent) pruneFolders(checkout *safefs.Root, dir string) error {
	for ; dir != "." && filepath.Join(p.Checkout, dir) != p.Cwd; dir = path.Dir(dir) {
		info, err := checkout.Lstat(dir)
		if err == nil && !info.IsDir() {
			return nil
		} else if err == nil {
			err = checkout.Remove(dir)
		}
		if errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EBUSY) {
			return nil
		} else if err != nil && !absent(err) {
			return err
		}
	}
	return nil
}
