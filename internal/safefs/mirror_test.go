package safefs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestMirrorMakesAnyFolderLikeAnyOther(t *testing.T) {
	type item struct{ kind, name, content string }
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	items := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) item {
		kind := rapid.SampledFrom([]string{"file", "program", "link", "folder"}).Draw(r, "kind")
		return item{kind, strings.Join(rapid.SliceOfN(word, 1, 3).Draw(r, "name"), "/"), word.Draw(r, "content")}
	}), 4, 12)
	made := 0
	fill := func(seed int) string {
		dir := t.TempDir()
		check(t, In(dir, func(root *Root) error {
			for _, it := range items.Example(seed) {
				err := map[string]func() error{
					"file":    func() error { return root.Write(it.name, strings.NewReader(it.content), 0o644) },
					"program": func() error { return root.Write(it.name, strings.NewReader(it.content), 0o755) },
					"link":    func() error { return root.Symlink(it.name, it.content) },
					"folder":  func() error { return root.MkdirAll(it.name) },
				}[it.kind]()
				if err == nil {
					made++
				}
			}
			return nil
		}))
		return dir
	}
	describe := func(dir string) map[string]string {
		found := map[string]string{}
		check(t, Walk(t.Context(), dir, func(entry Entry) (err error) {
			var content []byte
			if entry.Info.Mode().Type() == fs.ModeSymlink {
				found[entry.Path], err = entry.Target()
			} else if !entry.Info.IsDir() {
				content, err = os.ReadFile(filepath.Join(dir, entry.Path))
			}
			found[entry.Path] += entry.Info.Mode().String() + string(content)
			return err
		}))
		return found
	}
	for seed := range 100 {
		from, to := fill(2*seed), fill(2*seed+1)
		check(t, Mirror{From: from, To: to}.Apply(t.Context()))
		if diff := cmp.Diff(describe(from), describe(to)); diff != "" {
			t.Fatalf("seed %d, -want +got:\n%s", seed, diff)
		}
	}
	if made < 400 {
		t.Errorf("only %d entries were made", made)
	}
}

func TestMirrorLeavesAloneWhatIsAlikeSkippedOrSpared(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	for dir, names := range map[string][]string{from: {"d/same", "skip/x"}, to: {"d/same", "skip", "out/spared", "out/extra"}} {
		for _, name := range names {
			check(t, In(dir, func(root *Root) error { return root.Write(name, strings.NewReader(name), 0o644) }))
		}
	}
	before := map[string]fs.FileInfo{}
	for _, name := range []string{"d", "d/same", "skip", "out/spared"} {
		f, err := os.Open(filepath.Join(to, name)) // while it is open, its inode isn't used again
		check(t, err)
		t.Cleanup(func() { check(t, f.Close()) })
		before[name], err = f.Stat()
		check(t, err)
	}
	check(t, Mirror{From: from, To: to, Skip: "skip", Spare: map[string]bool{"out/spared": true}}.Apply(t.Context()))
	for name, was := range before {
		if now, err := os.Stat(filepath.Join(to, name)); err != nil || !os.SameFile(was, now) {
			t.Errorf("%s was replaced: %v", name, err)
		}
	}
	if _, err := os.Stat(filepath.Join(to, "out/extra")); err == nil {
		t.Error("out/extra stayed")
	}
}
