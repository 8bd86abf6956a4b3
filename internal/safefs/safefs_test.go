package safefs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoSymlinkOrSpecialFileIsFollowed(t *testing.T) {
	dir := t.TempDir()
	check(t, In(dir, func(root *Root) error {
		check(t, root.Write("real/file", strings.NewReader("content"), 0o644))
		check(t, errors.Join(root.Symlink("folder", "real"), root.Symlink("link", "real/file"),
			syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o644)))
		for _, name := range []string{"folder/file", "link", "pipe"} {
			if _, err := root.ReadFile(name, 100); !errors.Is(err, ErrUnsafe) {
				t.Errorf("read %s: got %v, want ErrUnsafe", name, err)
			}
		}
		if err := root.Write("folder/file", strings.NewReader("changed"), 0o644); !errors.Is(err, ErrUnsafe) {
			t.Errorf("write through a folder's link: got %v, want ErrUnsafe", err)
		}
		check(t, root.Write("link", strings.NewReader("changed"), 0o644))
		if data, err := root.ReadFile("real/file", 100); string(data) != "content" {
			t.Errorf("the real file holds %q, %v", data, err)
		}
		if _, err := root.ReadFile("real/file", 3); err == nil {
			t.Error("a file past the limit was read")
		}
		return nil
	}))
}

func TestADamagedArchiveIsNoticed(t *testing.T) {
	dir := t.TempDir()
	archive := new(bytes.Buffer)
	check(t, os.WriteFile(filepath.Join(dir, "file"), []byte("content"), 0o644))
	check(t, WriteArchive(archive, func(a *Archive) error { return a.AddTree(t.Context(), "s", dir, nil) }))
	cut := bytes.NewReader(archive.Bytes()[:archive.Len()-4])
	check(t, new(Unpacker).Unpack(t.Context(), archive, nil))
	if new(Unpacker).Unpack(t.Context(), cut, nil) == nil {
		t.Error("a cut archive unpacks")
	}
	check(t, WriteArchive(archive, func(a *Archive) error { return a.Note("s", "../outside") }))
	if new(Unpacker).Unpack(t.Context(), archive, nil) == nil {
		t.Error("a member that leads outside unpacks")
	}
}
