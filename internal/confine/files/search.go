package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/fault"
)

const (
	// MaxFolders is how many folders a writable one may hold, beside those that are searched only for repositories.
	MaxFolders = 200_000
	// A folder with a longer path is guarded whole, as its content could not be named.
	maxPath = 700
	// clockStep covers the coarsest clock of a file system. A folder that changed
	// more recently could change again and keep its time.
	clockStep = 2 * time.Second
)

// folder is the result of one listing. It is valid while the inode and its change
// time stay the same, and no program can set that time.
type folder struct {
	inode   uint64
	changed int64
	// found are the guarded names in it, and inner the folders to enter.
	found, inner []string
	// foreign are the folders whose settings are another project's.
	foreign []string
}

// scope is what a search looks for in a folder.
type scope int

const (
	everything scope = iota
	// A gitlink can name any folder of a work tree, and git then obeys the repository there.
	repositoriesOnly
)

// search finds, in one writable folder, the files that would later run on the host.
type search struct {
	root  string
	names names
	// skip are the folders to leave out, and foreign those to search only for repositories.
	skip    []pathSet
	foreign pathSet
	index   index

	after       bool
	cacheBefore int64
	seen        map[string]folder
	// own counts the folders that are searched for everything.
	own   int
	found []string
}

func newSearch(root, cacheDir string, foreign pathSet, skip ...pathSet) *search {
	s := &search{root: root, names: guardedNames(), skip: skip, foreign: foreign}
	s.index = loadIndex(cacheDir, root, s.names)
	return s
}

// run searches before the command or after it.
// Afterwards it has no limit, and makes unreadable folders readable.
func (s *search) run(ctx context.Context, after bool) ([]string, error) {
	s.after, s.cacheBefore = after, time.Now().Add(-clockStep).UnixNano()
	s.seen, s.found, s.own = make(map[string]folder, len(s.index.folders)), nil, 0
	s.index.forgetChanged()
	err := s.visit(ctx, s.root, everything)
	s.index.folders = s.seen
	return s.found, err
}

func (s *search) visit(ctx context.Context, dir string, wanted scope) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.foreign[dir] {
		wanted = repositoriesOnly
	}
	if wanted == everything {
		s.own++
	}
	if s.own > MaxFolders && !s.after {
		return fault.New(fault.Refused, "%s holds more than %d folders, too many to guard", s.root, MaxFolders).
			Hint("make a smaller folder writable")
	}
	listed, err := s.list(dir)
	if isAbsent(err) {
		return nil
	}
	if err != nil || len(dir) > len(s.root)+maxPath {
		s.found = append(s.found, dir)
		return nil //nolint:nilerr // What can't be searched is guarded whole.
	}
	s.seen[dir] = listed
	prefix := strings.TrimSuffix(dir, "/") + "/"
	foreign := slices.Clip(listed.foreign)
	for _, name := range listed.found {
		if wanted == everything || strings.EqualFold(name, ".git") {
			s.found = append(s.found, prefix+name)
		} else {
			foreign = append(foreign, name)
		}
	}
	for i, name := range slices.Concat(listed.inner, foreign) {
		within := wanted
		if i >= len(listed.inner) {
			within = repositoriesOnly
		} else if strings.EqualFold(name, ".git") {
			within = everything
		}
		inner := prefix + name
		if !slices.ContainsFunc(s.skip, func(set pathSet) bool { return set[inner] }) {
			if err := s.visit(ctx, inner, within); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *search) list(dir string) (folder, error) {
	if old, ok := s.index.folders[dir]; ok {
		return old, nil
	}
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil {
		return folder{}, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return folder{}, fs.ErrNotExist
	}
	const enter = unix.S_IRUSR | unix.S_IXUSR
	mine := int(stat.Uid) == os.Getuid()
	if mine && stat.Mode&enter != enter {
		if !s.after {
			return folder{}, fs.ErrPermission
		}
		mode := uint32(stat.Mode) //nolint:unconvert // It is narrower on macOS.
		if err := unix.Chmod(dir, mode&^unix.S_IFMT|enter); err != nil {
			return folder{}, err
		}
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && !mine && unix.Access(dir, unix.X_OK) != nil {
		return folder{}, nil //nolint:nilerr // The command can't enter it either.
	}
	if err != nil {
		return folder{}, fmt.Errorf("list %s: %w", dir, err)
	}
	listed := s.classify(dir, entries)
	if stat.Ctim.Nano() < s.cacheBefore {
		listed.inode, listed.changed = stat.Ino, stat.Ctim.Nano()
		s.index.stale = true
	}
	return listed, nil
}

func (s *search) classify(dir string, entries []fs.DirEntry) (listed folder) {
	git := isGitDir(dir, entries)
	for _, entry := range entries {
		switch lower := strings.ToLower(entry.Name()); {
		case s.names.has(lower), lower == ".git" && !entry.IsDir(), git && slices.Contains(gitControlFiles, lower):
			listed.found = append(listed.found, entry.Name())
		case !entry.IsDir():
		case git && isGitData(lower) && strings.Contains(dir+"/", "/.git/"):
			// No gitlink can name a path with .git in it.
		case git && isGitData(lower), slices.Contains(installed, lower):
			listed.foreign = append(listed.foreign, entry.Name())
		default:
			listed.inner = append(listed.inner, entry.Name())
		}
	}
	return listed
}
