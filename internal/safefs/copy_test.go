package safefs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestACopyIsPrivateAndFollowsNoSymlink(t *testing.T) {
	top, outside, then := t.TempDir(), t.TempDir(), time.Unix(1700000000, 5)
	at := func(name string) string { return filepath.Join(top, name) }
	copyTo := func(ctx context.Context, name string) error {
		return In(top, func(root *Root) error { return root.Copy(ctx, "from", root, name) })
	}
	err := errors.Join(
		Dir(top).WriteFile("from/locked/run", []byte("old"), 0o755|fs.ModeSetuid),
		Dir(top).WriteFile("from/empty", nil, 0o444), Dir(top).WriteFile("from/sparse", []byte("x"), 0o644),
		os.Truncate(at("from/sparse"), 1<<40), os.Symlink(outside, at("from/link")),
		unix.Mkfifo(at("from/pipe"), 0o644),
		os.Symlink(outside, at("trap")), os.Chtimes(at("from/locked/run"), then, then),
		os.Chmod(at("from/locked"), 0o555), copyTo(t.Context(), "to"), os.Chmod(at("from/locked"), 0o755))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]fs.FileMode{
		"locked": fs.ModeDir | 0o755, "locked/run": 0o755, "empty": 0o444, "sparse": 0o644,
	} {
		if info, err := os.Lstat(at("to/" + name)); err != nil || info.Mode() != want {
			t.Fatalf("%s: got %v, %v", name, info, err)
		} else if name == "locked/run" && !info.ModTime().Equal(then) {
			t.Errorf("the time is %s", info.ModTime())
		}
	}
	if target, err := os.Readlink(at("to/link")); target != outside || Exists(at("to/pipe")) {
		t.Errorf("the symlink leads to %q (%v), or the FIFO came along", target, err)
	}
	copied, err := os.ReadFile(at("to/locked/run"))
	err = errors.Join(err, os.WriteFile(at("to/locked/run"), []byte("new"), 0o755))
	if original, unread := os.ReadFile(at("from/locked/run")); string(copied)+string(original) != "oldold" {
		t.Errorf("the copy held %q, and the original %q: %v, %v", copied, original, err, unread)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := copyTo(cancelled, "late"); !errors.Is(err, context.Canceled) {
		t.Errorf("after Ctrl-C: %v", err)
	}
	for _, name := range []string{"trap", "trap/inside"} {
		if err := copyTo(t.Context(), name); err == nil {
			t.Errorf("a copy to %s went through", name)
		}
	}
	if left, err := os.ReadDir(outside); len(left) > 0 || err != nil {
		t.Errorf("outside there is %v, %v", left, err)
	}
}
