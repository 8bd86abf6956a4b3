package files

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

// snapshotMirror mirrors a repository with a file of each kind.
func snapshotMirror(t *testing.T) (*worktree.Mirror, *git.Tree) {
	dir, err := state.RealPath(t.TempDir())
	worktreetest.NoError(t, err)
	script := exec.Command("sh", "-ec", `git init -q app; cd app; mkdir a; echo 1 >a/a; echo 2 >a/b; echo 3 >b; chmod +x b; ln -s a c
		printf '*.o\n/big\n' >.gitignore; git add .; git -c user.name=t -c user.email=t@t.test commit -qm one`)
	script.Dir, script.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	source, err := worktree.ParseSource(t.Context(), filepath.Join(dir, "app"))
	worktreetest.NoError(t, err)
	mirror := worktree.MirrorOf(state.Home(filepath.Join(dir, "home")), source)
	worktreetest.NoError(t, mirror.Update(t.Context(), git.Transfer{}))
	tree, err := mirror.Tree(t.Context(), mirror.Refs.Head)
	worktreetest.NoError(t, err)
	return mirror, tree
}

// roundTrip edits a fresh checkout, saves and restores it, and describes it before and after.
func roundTrip(t *testing.T, f worktreetest.Fataler, mirror *worktree.Mirror, tree *git.Tree, edit func(*safefs.Root)) (before, after map[string]string, snapshot snapshot.Manifest) {
	ctx, c := t.Context(), worktree.Checkout{Mirror: mirror, ID: "1", Name: "box"}
	remove := func() { worktreetest.NoError(f, errors.Join(Remove(ctx, c, nil), os.RemoveAll(c.SandboxGitDir()))) }
	remove()
	worktreetest.NoError(f, c.Add(ctx, tree.Commit, nil))
	worktreetest.NoError(f, Populate(ctx, c, worktree.Layout{Tree: tree, Branch: "work"}))
	worktreetest.NoError(f, safefs.In(c.Dir(), func(root *safefs.Root) error { edit(root); return nil }))
	before = describeFiles(t, f, c.Dir())
	archive := new(bytes.Buffer)
	worktreetest.NoError(f, safefs.WriteArchive(archive, func(a *safefs.Archive) (err error) {
		snapshot, err = Save(ctx, c, a, tree.Commit, nil)
		return err
	}))
	worktreetest.NoError(f, os.WriteFile(mirror.Home.Path("saved.tar.gz"), archive.Bytes(), 0o600))
	remove()
	var unpacker safefs.Unpacker
	worktreetest.NoError(f, c.Add(ctx, snapshot.HostCommit(), nil))
	worktreetest.NoError(f, errors.Join(Restore(ctx, c, &unpacker, archive, snapshot), c.PinGitFile(), unpacker.Close()))
	return before, describeFiles(t, f, c.Dir()), snapshot
}

func describeFiles(t *testing.T, f worktreetest.Fataler, dir string) map[string]string {
	files := map[string]string{}
	worktreetest.NoError(f, safefs.Walk(t.Context(), dir, func(entry safefs.Entry) (err error) {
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
	mirror, tree := snapshotMirror(t)
	paths := rapid.Custom(func(r *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "x.o", "big"}), 1, 3).Draw(r, "parts"), "/")
	})
	edits := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) [3]string {
		return [3]string{rapid.SampledFrom([]string{"write", "remove", "link", "mkdir", "move", "chmod"}).Draw(r, "verb"), paths.Draw(r, "path"), paths.Draw(r, "other")}
	}), 3, 12)
	applied := 0
	for seed := range 25 {
		script := edits.Example(seed)
		before, after, _ := roundTrip(t, t, mirror, tree, func(root *safefs.Root) {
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
	mirror, tree := snapshotMirror(t)
	_, after, snapshot := roundTrip(t, t, mirror, tree, func(root *safefs.Root) {
		for name, size := range map[string]int{
			"small.o": 10, "huge.o": 9 << 20, "untracked": 9 << 20,
			"big/1": 6 << 20, "big/2": 6 << 20, "big/3": 6 << 20, "big/.env": 10, "big/repo/.git/HEAD": 10, "big/repo/file.o": 9 << 20,
		} {
			worktreetest.NoError(t, root.Write(name, strings.NewReader(strings.Repeat("x", size)), 0o644))
		}
	})
	for name, want := range map[string]bool{
		"small.o": true, "huge.o": false, "untracked": true, "big/1": false, "big/.env": true, "big/repo/.git/HEAD": true, "big/repo/file.o": true,
	} {
		if _, kept := after[name]; kept != want {
			t.Errorf("%s: kept is %t, want %t", name, kept, want)
		}
	}
	if got := strings.Join(snapshot.Dropped, " "); got != "big/ huge.o" {
		t.Errorf("names %q as dropped", got)
	}
}
