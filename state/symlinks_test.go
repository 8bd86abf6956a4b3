package state

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestWhereAPathLeads(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.MkdirAll(top+"/real/inner", 0o700), os.WriteFile(top+"/file", nil, 0o600))
	for link, target := range map[string]string{
		"relative": "real/inner", "absolute": top + "/relative", "dangling": "relative/../new", "loop": "loop",
	} {
		err = errors.Join(err, os.Symlink(target, filepath.Join(top, link)))
	}
	if err != nil {
		t.Fatal(err)
	}
	shared := Resolver{}
	for _, c := range []struct {
		path, end string
		links     int
		err       error
	}{
		{"real", "real", 0, nil},
		{"absolute", "real/inner", 2, nil},
		{"relative/a/b", "real/inner/a/b", 1, syscall.ENOENT},
		{"dangling/a", "real/new/a", 2, syscall.ENOENT},
		{"file/a", "file/a", 0, syscall.ENOTDIR},
		{"loop", "loop", maxLinks, syscall.ELOOP},
	} {
		path, end := top+"/"+c.path, top+"/"+c.end
		route := Follow(path)
		if route.End != end || len(route.Links) != c.links || !errors.Is(route.Err, c.err) {
			t.Errorf("%s: got %s by %d links, %v", c.path, route.End, len(route.Links), route.Err)
		}
		again := shared.Follow(path)
		if again.End != end || len(again.Links) != c.links || !errors.Is(again.Err, c.err) {
			t.Errorf("%s: a resolver got %v", c.path, again)
		}
		got, err := RealPath(path)
		if usable := c.err == nil || errors.Is(c.err, syscall.ENOENT); usable != (err == nil) || usable && got != end {
			t.Errorf("%s: the real path is %s, %v", c.path, got, err)
		}
	}
}

func TestAResolverRemembersOnlyFolders(t *testing.T) {
	top, resolver := Follow(t.TempDir()).End, Resolver{}
	if err := errors.Join(os.WriteFile(top+"/file", nil, 0o600), os.Symlink("file", top+"/link")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"link", "file", "missing"} {
		path := filepath.Join(top, name)
		resolver.Follow(path)
		if err := errors.Join(os.RemoveAll(path), os.Symlink("/", path)); err != nil {
			t.Fatal(err)
		}
		if route := resolver.Follow(path); route.End != "/" || route.Info == nil {
			t.Errorf("%s: got %v", name, route)
		}
	}
	if resolver[top] == nil {
		t.Error("the folder is not remembered")
	}
}
