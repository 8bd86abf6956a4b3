package safefs

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestResetMakesAnyFolderLikeAnyOther(t *testing.T) {
	type item struct{ kind, name, content string }
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	items := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) item {
		kind := rapid.SampledFrom([]string{"file", "program", "link", "folder"}).Draw(r, "kind")
		return item{kind, strings.Join(rapid.SliceOfN(word, 1, 3).Draw(r, "name"), "/"), word.Draw(r, "content")}
	}), 4, 12)
	made, cut := 0, 0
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
		reset := Reset{From: from, To: to}
		plan, err := reset.Plan(t.Context())
		check(t, err)
		// A first attempt is cut short somewhere, and a third finds nothing left to do.
		if _, err := reset.Apply(&cutShort{t.Context(), seed % 30}, plan); err != nil {
			cut++
		}
		for range 2 {
			if edited, err := reset.Apply(t.Context(), plan); err != nil || len(edited) > 0 {
				t.Fatalf("seed %d: %v, with the edits %q", seed, err, edited)
			}
		}
		if diff := cmp.Diff(describe(from), describe(to)); diff != "" {
			t.Fatalf("seed %d, -want +got:\n%s", seed, diff)
		}
	}
	if made < 400 || cut < 20 {
		t.Errorf("only %d entries were made, and %d attempts cut short", made, cut)
	}
}

// cutShort is a context that is cancelled once it has been asked a number of times.
type cutShort struct {
	context.Context
	left int
}

func (c *cutShort) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func (*cutShort) Value(any) any { return nil }

func TestResetLeavesWhatWasEditedAfterThePlan(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	sh := func(dir, script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		out, err := cmd.Output()
		check(t, err)
		return string(out)
	}
	sh(from, `mkdir d
		for f in changed deleted new plain was-folder d/f "$(printf 'odd\377')"; do echo old >"$f"; done`)
	sh(to, `mkdir was-folder gone; for f in changed deleted extra plain gone/f; do echo present >$f; done`)
	reset := Reset{From: from, To: to}
	planned, err := reset.Plan(t.Context())
	check(t, err)
	stored, err := json.Marshal(planned)
	check(t, err)
	var plan Plan
	check(t, json.Unmarshal(stored, &plan))
	sh(to, `for f in changed new extra added d was-folder/f gone/added; do echo mine >$f; done; rm deleted`)

	edited, err := reset.Apply(t.Context(), plan)

	check(t, err)
	want := "added:mine changed:mine d:mine extra:mine gone/added:mine new:mine odd\377:old plain:old was-folder/f:mine"
	if got := strings.Join(strings.Fields(sh(to, "export LC_ALL=C; grep -ar . | sort")), " "); got != want {
		t.Errorf("the files are %q, want %q", got, want)
	}
	if diff := cmp.Diff(strings.Fields("changed d d/f deleted extra new was-folder"), edited); diff != "" {
		t.Errorf("the edits, -want +got:\n%s", diff)
	}
}

func TestResetLeavesAloneWhatIsAlikeSkippedOrKept(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	for dir, names := range map[string][]string{
		from: {"d/same", "skip/x"}, to: {"d/same", "skip", "out/spared", "out/extra"},
	} {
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
	reset := Reset{From: from, To: to, Skip: "skip"}
	plan, err := reset.Plan(t.Context())
	check(t, err)
	plan.Keep(func(name string) bool { return name == "out/spared" })
	_, err = reset.Apply(t.Context(), plan)
	check(t, err)
	for name, was := range before {
		if now, err := os.Stat(filepath.Join(to, name)); err != nil || !os.SameFile(was, now) {
			t.Errorf("%s was replaced: %v", name, err)
		}
	}
	if _, err := os.Stat(filepath.Join(to, "out/extra")); err == nil {
		t.Error("out/extra stayed")
	}
}
