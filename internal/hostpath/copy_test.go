package hostpath

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"foundry/internal/safefs"
)

func copyTo(ctx context.Context, source, dir, rel string) error {
	root, err := safefs.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(Copy(ctx, source, root, rel), root.Close())
}

func expectContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestCopyKeepsModesAndLinks(t *testing.T) {
	source, dest := tree(t, "bin/run", "link -> /nowhere", ".git/HEAD"), tree(t)
	must(t, os.Chmod(source+"/bin/run", 0o751|fs.ModeSetuid), os.Chmod(source+"/bin", 0o555))
	t.Cleanup(func() { must(t, os.Chmod(source+"/bin", 0o755), os.Chmod(dest+"/a/b/bin", 0o755)) })
	must(t, copyTo(t.Context(), source, dest, "a/b"))
	expectContent(t, dest+"/a/b/bin/run", "bin/run")
	expectContent(t, dest+"/a/b/.git/HEAD", ".git/HEAD")
	for name, want := range map[string]fs.FileMode{"bin/run": 0o751, "bin": fs.ModeDir | 0o555} {
		if info, err := os.Lstat(dest + "/a/b/" + name); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if to, err := os.Readlink(dest + "/a/b/link"); to != "/nowhere" {
		t.Errorf("the link leads to %q: %v", to, err)
	}
}

func TestCopyNeverWritesThroughALink(t *testing.T) {
	source := tree(t, "new", "folder/file", "repo/.git", "special/")
	must(t, syscall.Mkfifo(source+"/special/pipe", 0o600))
	dest := tree(t, ".git", "notes -> .git", "real/file", "via -> real")
	for _, c := range []struct{ source, rel, want string }{
		{"new", "notes", ""},
		{"new", "via/file", "symlink"},
		{"folder", "via", "symlink"},
		{"new", "real", "is a folder"},
		{"new", "./.git", "its own .git"},
		{"repo", ".", "its own .git"},
		{"new", "../out", "outside"},
		{"special", "special", `special/pipe": it is a named pipe`},
	} {
		expect(t, c.source+" to "+c.rel, copyTo(t.Context(), source+"/"+c.source, dest, c.rel), c.want)
	}
	expectContent(t, dest+"/notes", "new")
	expectContent(t, dest+"/.git", ".git")
	expectContent(t, dest+"/real/file", "real/file")
	expect(t, "a copy of the target", copyTo(t.Context(), dest, dest, "again"), "into itself")
}

func TestCopyStopsOnCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dest := tree(t)
	if err := copyTo(ctx, tree(t, "file"), dest, "x"); !errors.Is(err, context.Canceled) || exists(dest+"/x") {
		t.Errorf("got %v", err)
	}
}
