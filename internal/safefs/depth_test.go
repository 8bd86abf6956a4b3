package safefs

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
)

func deepFolder(t *testing.T, depth int) string {
	dir := t.TempDir()
	check(t, Dir(dir).WriteFile(strings.Repeat("d/", depth)+"file", nil, 0o644))
	return dir
}

func TestAWalkEndsAtTheLimitOnDepth(t *testing.T) {
	visited := 0
	count := func(Entry) error { visited++; return nil }
	if err := Walk(t.Context(), deepFolder(t, MaxDepth), count); err != nil || visited != MaxDepth+1 {
		t.Errorf("at the limit, %d entries were visited: %v", visited, err)
	}
	tooDeep := deepFolder(t, MaxDepth+1)
	if err := Walk(t.Context(), tooDeep, count); !errors.Is(err, ErrTooDeep) || len(err.Error()) > 200 {
		t.Errorf("past the limit: got %v", err)
	}
	check(t, WalkReadable(t.Context(), tooDeep, count))
}

func TestRemovalNeedsFewDescriptorsAtAnyDepth(t *testing.T) {
	dir, outside := deepFolder(t, 3000), deepFolder(t, 0)
	check(t, In(dir, func(root *Root) error {
		middle := strings.Repeat("d/", deepestRemoved+2)
		return errors.Join(root.Symlink(middle+"link", outside), root.Chmod(middle, 0), root.Chmod("d", 0o500))
	}))
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: limit.Max}))
	err := RemoveAll(dir)
	check(t, errors.Join(err, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)))
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) || !Dir(outside).Exists("file") {
		t.Errorf("the folder is left, or a link was followed: %v", err)
	}
	check(t, RemoveAll(dir))
}

func TestKeptParentsFollowARootsOwnChanges(t *testing.T) {
	dir := t.TempDir()
	check(t, In(dir, func(root *Root) error {
		root.keepParents()
		check(t, errors.Join(root.WriteFile("a/b/one", nil, 0o644), root.Rename("a/b", root, "a/c")))
		check(t, errors.Join(root.WriteFile("a/b/two", nil, 0o644), root.RemoveAll("a/b"), root.Symlink("a/b", "c")))
		if err := root.WriteFile("a/b/three", nil, 0o644); !errors.Is(err, ErrUnsafe) {
			t.Errorf("a write through a link: got %v", err)
		}
		return nil
	}))
	if entries, err := os.ReadDir(dir + "/a/c"); err != nil || len(entries) != 1 || entries[0].Name() != "one" {
		t.Errorf("the moved folder holds %v: %v", entries, err)
	}
}
