package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"foundry/internal/audit"
	"foundry/internal/confine/files"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
)

// ChooseQuarantined returns the items that names stand for. A name is an ID, or a path at or below which the items
// were or are stored.
func ChooseQuarantined(home state.Home, names []string) (chosen []Quarantined, err error) {
	items, err := ListQuarantine(home)
	if err != nil {
		return nil, err
	}
	var isNamed []func(Quarantined) bool
	for _, name := range names {
		spelled, err := absolute(name)
		if err != nil {
			return nil, err
		}
		resolved := filepath.Join(state.Follow(filepath.Dir(spelled)).End, filepath.Base(spelled))
		matches := func(item Quarantined) bool {
			return name != "" && (item.ID == name || state.Within(item.Path, spelled) ||
				state.Within(item.Path, resolved) ||
				state.Within(item.Stored, resolved) && state.Within(resolved, QuarantineDir(home)))
		}
		if isNamed = append(isNamed, matches); !slices.ContainsFunc(items, matches) {
			return nil, fault.New(fault.NotFound, "nothing in quarantine has the ID or the path %q", name).
				Hint("`foundry quarantine` lists what is there")
		}
	}
	stored := map[string]string{}
	for _, item := range items {
		if !slices.ContainsFunc(isNamed, func(matches func(Quarantined) bool) bool { return matches(item) }) {
			continue
		}
		if other, twice := stored[item.Path]; twice {
			return nil, fault.New(fault.Usage, "%s is in quarantine more than once", item.Path).
				Hint("name the one that you have read, such as %s or %s", other, item.Stored)
		}
		stored[item.Path], chosen = item.Stored, append(chosen, item)
	}
	return chosen, nil
}

func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	dir, err := resolved(os.Getwd())
	return filepath.Join(dir, path), err
}

// Restore puts an item back. It overwrites nothing, and follows no symlink.
func (q Quarantined) Restore(ctx context.Context, home state.Home, report progress.Reporter) error {
	err := safefs.In("/", func(root *safefs.Root) error {
		if err := makePrivate(root, filepath.Dir(q.Path[1:])); err != nil {
			return err
		}
		return root.Move(ctx, q.Stored[1:], q.Path[1:])
	})
	switch {
	case errors.Is(err, fs.ErrExist):
		return fault.New(fault.Exists, "%s exists, so it was not put back", q.Path).
			Hint("compare it with %s, and move it away if you want that one", q.Stored)
	case errors.Is(err, safefs.ErrUnsafe):
		return fault.New(fault.Refused, "%s was not put back: /%w", q.Path, err).
			Hint("make that a folder again, or move %s yourself", q.Stored)
	case err != nil:
		return fmt.Errorf("put back %s: %w", q.Path, err)
	}
	if err := files.Unskip(q.Path); err != nil {
		report.Warn("git may overlook changes to %s until you run `git update-index --no-skip-worktree` on it: %v",
			q.Path, err)
	}
	event := audit.Event{Kind: audit.Exec, Path: q.Path, Detail: "put back from quarantine"}
	return errors.Join(audit.Append(RecordDir(home), event), removeEmpty(filepath.Dir(q.Stored), QuarantineDir(home)))
}

// makePrivate makes the missing folders of dir as the quarantine has them, since one may be ~/.ssh.
func makePrivate(root *safefs.Root, dir string) error {
	if _, err := root.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makePrivate(root, filepath.Dir(dir)); err != nil {
		return err
	}
	if err := root.MkdirAll(dir); err != nil {
		return err
	}
	return root.Chmod(dir, 0o700)
}

// removeEmpty removes dir and the folders above it that lie in top, for as long as they are empty.
func removeEmpty(dir, top string) error {
	for ; dir != top && state.Within(dir, top); dir = filepath.Dir(dir) {
		if err := os.Remove(dir); errors.Is(err, syscall.ENOTEMPTY) {
			return nil
		} else if safefs.IgnoreMissing(err) != nil {
			return err
		}
	}
	return nil
}
