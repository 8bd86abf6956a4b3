package config

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"foundry/state"
)

func newEditor(t *testing.T) Editor {
	return Editor{Home: state.Home(t.TempDir()), Path: t.TempDir() + "/foundry/config.yaml"}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestAddKeepsTheFile(t *testing.T) {
	for old, want := range map[string]string{
		"":                                      "network:\n  allow:\n    - '*.new.example'\n",
		"# mine":                                "# mine\nnetwork:\n  allow:\n    - '*.new.example'\n",
		"network: # soon\n":                     "network: # soon\n  allow:\n    - '*.new.example'\n",
		"network: {allow: ['*.NEW.example' ] }": "network: {allow: ['*.NEW.example' ] }",
		"\ufeff# top\r\nnetwork:\r\n  allow: [a.example] # why\r\n": "" +
			"\ufeff# top\r\nnetwork:\r\n  allow: [a.example, '*.new.example'] # why\r\n",
		"image: a\n\n# hosts\nnetwork:\n  allow:\n    - a.example # why\n\nenv:\n  A: 010\n": "" +
			"image: a\n\n# hosts\nnetwork:\n  allow:\n    - a.example # why\n    - '*.new.example'\n\nenv:\n  A: 010\n",
		"network:\n  deny: &h [a.example]\n  allow: *h\n": "" +
			"network:\n  deny: &h [a.example]\n  allow: [a.example, '*.new.example']\n",
		"x-n: &n {allow: [a.example]}\nnetwork:\n  <<: *n\n": "" +
			"x-n: &n {allow: [a.example]}\nnetwork:\n  <<: *n\n  allow: [a.example, '*.new.example']\n",
	} {
		editor := newEditor(t)
		write(t, editor.Path, old)
		must(t, editor.Add(t.Context(), "network.allow", "*.new.example"))
		same(t, read(t, editor.Path), want)
	}
}

func TestSet(t *testing.T) {
	editor := newEditor(t)
	write(t, editor.Path, "network:\n  mode: none # for now\n")
	must(t, editor.Set(t.Context(), "network.mode", "limited"), editor.Set(t.Context(), "resources.cpus", "1.5"),
		editor.Set(t.Context(), "workdir", "null"))
	same(t, read(t, editor.Path), "network:\n  mode: limited # for now\nresources:\n  cpus: 1.5\nworkdir: \"null\"\n")
}

func TestRefusedEditChangesNothing(t *testing.T) {
	const old = "network: {allow: &h [a.example]}\ncredentials: [{env: K, hosts: *h}]\n"
	editor := newEditor(t)
	write(t, editor.Path, old)
	expect(t, editor.Add(t.Context(), "network.allow", "b.example"), "anchor")
	expect(t, editor.Add(t.Context(), "network.allow", "*"), "allows too much")
	expect(t, editor.Add(t.Context(), "image", "x"), "not a list")
	expect(t, editor.Set(t.Context(), "network.allow", "x"), "more than a single value")
	expect(t, editor.Set(t.Context(), "network.mod", "none"), "did you mean network.mode?")
	expect(t, editor.Set(t.Context(), "network.mode", "open"), "limited")
	must(t, os.Chmod(editor.Path, 0o444))
	expect(t, editor.Set(t.Context(), "image", "x"), "not a writable file")
	same(t, read(t, editor.Path), old)
}

func TestConcurrentAddsThroughASymlink(t *testing.T) {
	dir := t.TempDir()
	editor := Editor{Home: state.Home(t.TempDir()), Path: dir + "/config.yaml"}
	must(t, os.Symlink("dotfiles/foundry.yaml", editor.Path))
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error { return editor.Add(t.Context(), "network.deny", fmt.Sprintf("h%d.example", i)) })
	}
	must(t, group.Wait())
	same(t, strings.Count(read(t, dir+"/dotfiles/foundry.yaml"), ".example"), 8)
	_, err := os.Readlink(editor.Path)
	must(t, err)
}
