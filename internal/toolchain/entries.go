package toolchain

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/internal/safefs"
	"foundry/state"
)

// Entry is a folder of the store or its installer that can be removed, and is fetched again when it is needed.
type Entry struct {
	// Name is for people.
	Name     string
	Dir      string
	Size     int64
	LastUsed time.Time
	// UsedBy is for the caller to fill in with the names of sandboxes.
	UsedBy []string

	arch string
	// tool is zero for the installer's folder.
	tool Tool
}

// Holds reports whether the entry is that tool, for any CPU.
func (e Entry) Holds(tool Tool) bool { return e.tool.Stored() && e.tool.entry() == tool.entry() }

// Entries lists what the home has, for every CPU.
func Entries(ctx context.Context, home state.Home) (all []Entry, err error) {
	cache := os.DirFS(home.Cache())
	tools, err := fs.Glob(cache, storeFolder+"/*/*/*/*")
	if err != nil {
		return nil, err
	}
	for _, name := range tools {
		parts := strings.Split(name, "/")
		tool := Want{Source: Source(parts[2]), Package: strings.ReplaceAll(parts[3], "+", "/")}.at(parts[4])
		if tool.Stored() {
			all = append(all, Entry{Name: tool.String(), Dir: home.Cache(name), arch: parts[1], tool: tool})
		}
	}
	installers, err := fs.Glob(cache, workFolder+"/*")
	if err != nil {
		return nil, err
	}
	for _, name := range installers {
		all = append(all, Entry{Name: "the tools' installer", Dir: home.Cache(name), arch: filepath.Base(name)})
	}
	for i := range all {
		if err := all[i].measure(ctx); safefs.IgnoreMissing(err) != nil {
			return nil, err
		}
	}
	return all, nil
}

func (e *Entry) measure(ctx context.Context) error {
	info, err := os.Lstat(e.Dir)
	if err != nil || !info.IsDir() {
		return err
	}
	e.LastUsed = info.ModTime()
	return safefs.WalkReadable(ctx, e.Dir, func(file safefs.Entry) error {
		if file.Info.Mode().IsRegular() {
			e.Size += file.Info.Size()
		}
		return nil
	})
}

// Remove takes an entry away, unless a command is using it, or needed says so once no command can begin to.
func Remove(ctx context.Context, home state.Home, entry Entry, needed func() (bool, error)) (removed bool, err error) {
	lock, free, err := state.TryAcquire(useLock(home, entry.Dir))
	if err != nil || !free {
		return false, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if keep, err := needed(); keep || err != nil {
		return false, err
	}
	if !entry.tool.Stored() {
		return true, safefs.RemoveAll(entry.Dir)
	}
	// Half an entry must never lie in the store. What a kill leaves here goes with the installer's folder.
	store := &Store{Home: home, Arch: entry.arch}
	defer func() { err = errors.Join(err, store.Close()) }()
	if err := store.hold(ctx, store.work()); err != nil {
		return false, err
	}
	if err := safefs.Dir(store.work()).Make(0o755); err != nil {
		return false, err
	}
	doomed := store.work("removed=" + lockName(entry.tool.entry()))
	err = safefs.WithScratch(doomed, func() error { return safefs.IgnoreMissing(safefs.Rename(entry.Dir, doomed)) })
	return err == nil, err
}
