package transfer

import (
	"archive/tar"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/state"
)

func TestWhatMayNotReachTheHost(t *testing.T) {
	link := func(name, target string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
	}
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg} }
	for _, c := range []struct {
		header        tar.Header
		content, want string
	}{
		{file("src/main.go"), "package main", ""},
		{file(".gitignore"), "", ""},
		{file("docs/head"), "<title>", ""},
		{link("node_modules/.bin/tsc", "../typescript/bin/tsc"), "", ""},
		{link("a/b", "./.././c"), "", ""},
		{link("a", "/etc"), "", "symlink"},
		{link("a/b", "../../c"), "", "symlink"},
		{link("a/b", "self/../.."), "", "symlink"},
		{link(".", "beside"), "", "symlink"},
		{link("a/notes", "../.git/config"), "", "symlink"},
		{file("app/.foundry.local.yaml"), "", "your own settings"},
		{file("sub/.git"), "gitdir: x", "git directory"},
		{tar.Header{Name: ".G\u200cit", Typeflag: tar.TypeDir}, "", "git directory"},
		{file("bare/HEAD"), "ref: refs/heads/main", "HEAD"},
		{file("bare/head"), strings.Repeat("a1", 20), "HEAD"},
		{link("bare/HEAD", "refs/heads/main"), "", "HEAD"},
		{tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}, "", "pipe"},
	} {
		if got := danger(&c.header, []byte(c.content)); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.header.Name, got, c.want)
		}
	}
}

func TestDestinationsThatTheHostObeysAreRefused(t *testing.T) {
	home, err := state.RealPath(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"bare/refs", "bare/HEAD", "app"} {
		if err := os.MkdirAll(filepath.Join(home, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	getenv := func(name string) string { return map[string]string{"HOME": home}[name] }
	guard, err := hostpath.NewGuard(getenv, hostpath.InUse{Home: state.Home(filepath.Join(home, "foundry"))})
	if err != nil {
		t.Fatal(err)
	}
	for target, refused := range map[string]bool{
		"notes.md": false, "app": false, "app/new/file": false,
		".": true, ".ssh/authorized_keys": true, ".config": true, "foundry/x": true,
		"app/.git/hooks/pre-commit": true, "app/.git": true, "bare/config": true,
	} {
		err := checkTarget(guard, filepath.Join(home, target))
		if (err != nil) != refused || refused && fault.CodeOf(err) != hostpath.CodeDangerous {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func TestPathsThatASandboxCouldRedirectAreRefused(t *testing.T) {
	top, err := state.RealPath(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	at := func(name string) string { return top + "/" + name }
	if err := errors.Join(
		os.Mkdir(at("shared"), 0o755), os.Mkdir(at("own"), 0o755), os.Symlink(at("own"), at("shared/link")),
		os.Symlink(at("shared/link"), at("by-way-of")), os.Symlink(at("own"), at("direct")),
	); err != nil {
		t.Fatal(err)
	}
	for name, refused := range map[string]bool{
		".": false, "own/file": false, "direct/file": false, "shared-not": false,
		"shared": true, "shared/new/file": true, "shared/link": true, "shared/link/../file": true, "by-way-of": true,
	} {
		if err := (sharedFolders{at("shared"): "box"}).check(at(name)); (err != nil) != refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
