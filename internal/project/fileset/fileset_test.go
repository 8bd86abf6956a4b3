package fileset

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"foundry/internal/parse"
)

func folder(t *testing.T) Folder {
	t.Helper()
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"outside/file": {}, "top/.git/config": {}, "top/conf/a": {Data: []byte("\ufefftext")},
		"top/large": {Data: make([]byte, parse.MaxBytes+1)},
	})
	if err := errors.Join(err, os.Symlink("../outside", dir+"/top/link")); err != nil {
		t.Fatal(err)
	}
	return Folder{Path: dir + "/top"}
}

func TestAPathResolvesOnlyWithinItsSet(t *testing.T) {
	for path, want := range map[string]string{
		"a": "conf/a", "../b": "b", "..": ".", "/top/c": "c", "/top": ".",
		"../../top/a": "", "/top/../etc": "", "/topmost": "",
	} {
		name, inside := Resolve(Folder{Path: "/top"}, "conf", path)
		if inside != (want != "") || inside && name != want {
			t.Errorf("%s: got %q, %v, want %q", path, name, inside, want)
		}
	}
}

func TestAFolderListsNoGitDirectoryAndFollowsNoSymlink(t *testing.T) {
	names, err := folder(t).Names(".")
	if slices.Sort(names); err != nil || !slices.Equal(names, []string{"conf/a", "large", "link"}) {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestReadTextTakesOnlyASmallFileOfTheSet(t *testing.T) {
	set := folder(t)
	if text, err := ReadText(t.Context(), set, "conf/a"); err != nil || string(text) != "text" {
		t.Errorf("got %q, %v", text, err)
	}
	for name, want := range map[string]string{
		"link": "symlink", "link/file": "symlink", "large": "larger than 1 MiB",
		"conf": fs.ErrNotExist.Error(), "absent": fs.ErrNotExist.Error(),
	} {
		if _, err := ReadText(t.Context(), set, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
