package files

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"foundry/internal/safefs"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestPopulateWritesThroughNoSymlink(t *testing.T) {
	r := worktreetest.NewGitRig(t)
	r.Sh(`git clone -q app lib; cd app; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib
		cd ..; mkdir -p outside; echo precious >outside/file`)
	c, tree := r.AddCheckout("app")
	plant := func(at, target string) {
		worktreetest.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), os.RemoveAll(at), os.Symlink(target, at)))
	}
	populate := func(planted map[string]string) error {
		worktreetest.NoError(t, errors.Join(Remove(t.Context(), c, nil), os.RemoveAll(c.SandboxGitDir())))
		worktreetest.NoError(t, c.Add(t.Context(), tree.Commit, nil))
		for at, target := range planted {
			plant(at, filepath.Join(r.Dir, target))
		}
		err := Populate(t.Context(), c, worktree.Layout{Tree: tree, Branch: "work"})
		if got := r.Sh("ls -A outside; head -c 20 outside/file"); got != "file\nprecious" {
			t.Errorf("with the links %q, the folder outside has %q", planted, got)
			r.Sh("rm -r outside; mkdir outside; echo precious >outside/file")
		}
		return err
	}

	files := map[string]string{filepath.Join(c.Dir(), "lib/.git"): "outside/file"}
	for _, name := range []string{"HEAD", "config", "packed-refs", "index", "info/exclude", "refs/heads/work"} {
		files[filepath.Join(c.SandboxGitDir(), name)] = "outside/file"
		files[filepath.Join(c.SandboxGitDir(), "modules/lib", name)] = "outside/file"
	}
	if err := populate(files); err != nil {
		t.Errorf("links in the place of files were not replaced: %v", err)
	}
	for _, name := range []string{"info", "refs", "objects", "modules", "modules/lib", "modules/lib/objects/pack"} {
		err := populate(map[string]string{filepath.Join(c.SandboxGitDir(), name): "outside"})
		if !errors.Is(err, safefs.ErrUnsafe) {
			t.Errorf("a link in the place of the folder %s: got %v, want a refusal", name, err)
		}
	}
}
