package files

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

func sharedOf(c worktree.Checkout) Shared {
	records := c.Mirror.Home.Sandbox(c.Name)
	return Shared{Checkout: c, Home: filepath.Join(records, "guest", "home"), Records: records}
}

// newShared returns the files, not yet made, of a repository with a file of each kind.
func newShared(t *testing.T) Shared {
	p := newProject(t, `mkdir a; echo 1 >a/a; echo 2 >a/b; echo 3 >b; chmod +x b; ln -s a c
		printf '*.o\n/big\n' >.gitignore`)
	return sharedOf(worktree.Checkout{Mirror: p.Mirror, ID: "1", Name: "box"})
}

// roundTrip edits a fresh checkout, saves and restores it, and describes it before and after.
func roundTrip(t *testing.T, s Shared, edit func(*safefs.Root)) (before, after map[string]string, m snapshot.Manifest) {
	ctx, c, base := t.Context(), s.Checkout, s.Checkout.Mirror.Refs.Head
	tree, err := c.Mirror.Tree(ctx, base)
	noError(t, errors.Join(err, s.Remove(ctx, RemoveOptions{}), s.Create(ctx, base)))
	noError(t, populate(ctx, c, worktree.Layout{Tree: tree, Branch: "work"}))
	noError(t, safefs.In(c.Dir(), func(root *safefs.Root) error { edit(root); return nil }))
	before = describeFiles(t, c.Dir())
	var archive bytes.Buffer
	m, err = s.Save(ctx, &archive, SaveOptions{Base: base})
	noError(t, errors.Join(err, os.WriteFile(c.Mirror.Home.Path("saved.tar.gz"), archive.Bytes(), 0o600)))
	noError(t, s.Remove(ctx, RemoveOptions{}))
	noError(t, s.Load(ctx, &archive, m, LoadOptions{Base: base, Branch: "work"}))
	return before, describeFiles(t, c.Dir()), m
}

func describeFiles(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	noError(t, safefs.Walk(t.Context(), dir, func(entry safefs.Entry) (err error) {
		var content []byte
		if entry.Info.Mode().Type() == fs.ModeSymlink {
			var target string
			target, err = entry.Target()
			content = []byte(target)
		} else if !entry.Info.IsDir() {
			content, err = os.ReadFile(filepath.Join(dir, entry.Path))
		}
		files[entry.Path] = (entry.Info.Mode() &^ 0o020).String() + " " + string(content[:min(len(content), 200)])
		return err
	}))
	return files
}

func TestASnapshotRestoresAnyEdits(t *testing.T) {
	s := newShared(t)
	paths := rapid.Custom(func(r *rapid.T) string {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "x.o", "big"}), 1, 3)
		return strings.Join(parts.Draw(r, "parts"), "/")
	})
	edits := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) [3]string {
		verbs := rapid.SampledFrom([]string{"write", "remove", "link", "mkdir", "move", "chmod"})
		return [3]string{verbs.Draw(r, "verb"), paths.Draw(r, "path"), paths.Draw(r, "other")}
	}), 3, 12)
	applied := 0
	for seed := range 25 {
		script := edits.Example(seed)
		before, after, _ := roundTrip(t, s, func(root *safefs.Root) {
			for _, edit := range script {
				name, other := edit[1], edit[2]
				err := map[string]func() error{
					"write":  func() error { return root.Write(name, strings.NewReader(other), 0o640) },
					"remove": func() error { return root.RemoveAll(name) },
					"link":   func() error { return root.Symlink(name, other) },
					"mkdir":  func() error { return root.MkdirAll(name) },
					"move":   func() error { return root.Rename(name, root, other) },
					"chmod":  func() error { return root.Chmod(name, 0o700) },
				}[edit[0]]()
				if err == nil {
					applied++
				}
			}
		})
		if diff := cmp.Diff(before, after); diff != "" {
			t.Fatalf("after %q, -saved +restored:\n%s", script, diff)
		}
	}
	if applied < 50 {
		t.Errorf("only %d edits applied", applied)
	}
}

func TestASnapshotDropsOnlyLargeIgnoredOutput(t *testing.T) {
	s := newShared(t)
	_, after, snapshot := roundTrip(t, s, func(root *safefs.Root) {
		for name, size := range map[string]int{
			"small.o": 10, "huge.o": 9 << 20, "untracked": 9 << 20,
			"big/1": 6 << 20, "big/2": 6 << 20, "big/3": 6 << 20, "big/.env": 10,
			"big/repo/.git/HEAD": 10, "big/repo/file.o": 9 << 20,
		} {
			noError(t, root.Write(name, strings.NewReader(strings.Repeat("x", size)), 0o644))
		}
	})
	for name, want := range map[string]bool{
		"small.o": true, "huge.o": false, "untracked": true, "big/1": false, "big/.env": true,
		"big/repo/.git/HEAD": true, "big/repo/file.o": true,
	} {
		if _, kept := after[name]; kept != want {
			t.Errorf("%s: kept is %t, want %t", name, kept, want)
		}
	}
	if got := strings.Join(snapshot.Dropped, " "); got != "big/ huge.o" {
		t.Errorf("names %q as dropped", got)
	}
}
