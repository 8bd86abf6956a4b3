package safefs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// Apply carries out a plan, each file whole or not at all. If it is cut short, it can be applied again. Whatever
// somebody else has changed in To since the plan was made stays as it is, and is listed in edited if it was in the way.
func (r Reset) Apply(ctx context.Context, plan Plan) (edited []string, err error) {
	// A walk would take a missing folder for an empty one.
	if _, err := os.Stat(r.From); err != nil {
		return nil, err
	}
	if info, err := os.Stat(r.To); err != nil {
		return nil, err
	} else if lacksOwnerRights(info.Mode()) {
		if err := os.Chmod(r.To, 0o755); err != nil {
			return nil, err
		}
	}
	a := applier{Reset: r, plan: plan}
	err = In(r.To, func(to *Root) error {
		to.keepParents()
		return In(r.To, func(top *Root) error {
			a.to, a.top = to, top
			for _, step := range []func(context.Context) error{a.openFolders, a.deleteAll, a.putAll} {
				if err := step(ctx); err != nil {
					return err
				}
			}
			return top.RemoveAll(plan.Draft)
		})
	})
	return slices.Sorted(slices.Values(a.edited)), err
}

type applier struct {
	Reset
	plan Plan
	// Both are To. top is for the draft, so that to keeps its parents open.
	to, top *Root
	edited  []string
}

// lstat returns nil if nothing is at name, or one of its parents is no folder.
func (a *applier) lstat(name string) (fs.FileInfo, error) {
	info, err := a.to.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrUnsafe) {
		return nil, nil
	}
	return info, err
}

// untouched reports whether present, which may be nil, is what the plan saw.
func (c Change) untouched(present fs.FileInfo) bool {
	wasFile := c.Was != nil && !c.Was.Mode.IsDir()
	switch {
	case present == nil:
		return !wasFile
	case present.IsDir():
		return c.Was != nil && !wasFile
	case isSpecial(present.Mode()):
		return true // a special file holds nothing
	}
	return wasFile && *c.Was == stampOf(present)
}

func (a *applier) openFolders(context.Context) error {
	for _, change := range a.plan.Changes {
		if change.Was != nil && change.Was.Mode.IsDir() {
			if err := a.openFolder(string(change.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) openFolder(name string) error {
	present, err := a.lstat(name)
	if present == nil || !lacksOwnerRights(present.Mode()) {
		return err
	}
	return a.to.Chmod(name, present.Mode().Perm()|0o700)
}

func (a *applier) deleteAll(ctx context.Context) error {
	for _, change := range slices.Backward(a.plan.Changes) {
		if change.Action != Delete {
			continue
		}
		name := string(change.Path)
		present, err := a.lstat(name)
		switch {
		case present == nil:
		case change.untouched(present):
			err = a.to.Remove(name)
		default:
			a.edited = append(a.edited, name)
		}
		if err != nil && !errors.Is(err, syscall.ENOTEMPTY) || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
	}
	return nil
}

func (a *applier) putAll(ctx context.Context) error {
	changes := map[string]Change{}
	for _, change := range a.plan.Changes {
		changes[string(change.Path)] = change
	}
	var folders []folder
	err := a.walk(ctx, a.From, func(entry Entry) error {
		change, planned := changes[entry.Path]
		if !planned {
			return nil
		}
		put := a.putFile
		if entry.Info.IsDir() {
			put = a.putFolder
		}
		done, err := put(ctx, entry, change)
		switch {
		case err != nil && !errors.Is(err, ErrUnsafe) && !errors.Is(err, errNotFolder):
			return err
		case !done:
			a.edited = append(a.edited, entry.Path)
		case entry.Info.IsDir():
			folders = append(folders, folder{root: a.to, name: entry.Path, mode: entry.Info.Mode().Perm()})
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, f := range slices.Backward(folders) {
		err = errors.Join(err, a.to.Chmod(f.name, f.mode))
	}
	return err
}

func (a *applier) putFolder(_ context.Context, entry Entry, change Change) (done bool, err error) {
	present, err := a.lstat(entry.Path)
	switch {
	case err != nil:
	case present == nil:
		err = a.to.MkdirAll(entry.Path)
	case present.IsDir():
		err = a.openFolder(entry.Path)
	case change.untouched(present):
		if err = a.to.Remove(entry.Path); err == nil {
			err = a.to.MkdirAll(entry.Path)
		}
	default:
		return false, nil
	}
	return err == nil, err
}

func (a *applier) putFile(ctx context.Context, entry Entry, change Change) (done bool, err error) {
	// The check comes after the slow part, so that no edit slips in between.
	if err := errors.Join(a.writeDraft(ctx, entry), a.to.MkdirAll(path.Dir(entry.Path))); err != nil {
		return false, err
	}
	present, err := a.lstat(entry.Path)
	if err != nil {
		return false, err
	}
	if !change.untouched(present) {
		return a.isDraft(entry.Path, present)
	}
	if present != nil && present.IsDir() {
		if removed, err := a.removeEmpty(entry.Path); !removed {
			return false, err
		}
	}
	err = a.top.Rename(a.plan.Draft, a.to, entry.Path)
	return err == nil, err
}

func (a *applier) writeDraft(ctx context.Context, entry Entry) error {
	if entry.Info.Mode().Type() == fs.ModeSymlink {
		target, err := entry.Target()
		if err != nil {
			return err
		}
		return a.top.Symlink(a.plan.Draft, target)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	err = a.top.write(a.plan.Draft, entry.Info.Mode().Perm(), func(f *os.File) error {
		return CopyContent(ctx, f, content)
	})
	if err := errors.Join(err, content.Close()); err != nil {
		return err
	}
	if a.KeepTimes {
		return a.top.SetModTime(a.plan.Draft, entry.Info.ModTime())
	}
	return a.top.SetModTime(a.plan.Draft, a.plan.Time)
}

// isDraft reports whether an earlier attempt has already put the same content at name.
func (a *applier) isDraft(name string, present fs.FileInfo) (bool, error) {
	draft, err := a.top.Lstat(a.plan.Draft)
	if err != nil || present == nil {
		return false, err
	}
	if draft.Mode().Type()&present.Mode().Type() != fs.ModeSymlink {
		return stampOf(draft) == stampOf(present), nil
	}
	wanted, err := a.top.Readlink(a.plan.Draft)
	target, unread := a.to.Readlink(name)
	return target == wanted, errors.Join(err, unread)
}

// removeEmpty removes a folder that holds nothing but special files and folders.
func (a *applier) removeEmpty(name string) (removed bool, err error) {
	entries, err := a.to.ReadDir(name)
	for _, entry := range entries {
		empty := isSpecial(entry.Type())
		if entry.IsDir() {
			empty, err = a.removeEmpty(path.Join(name, entry.Name()))
		}
		if !empty {
			return false, err
		}
	}
	if err != nil {
		return false, err
	}
	err = a.to.RemoveAll(name)
	return err == nil, err
}

func isSpecial(mode fs.FileMode) bool { return mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }
