package files

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"foundry/internal/safefs"
	"foundry/worktree"
)

func TestPopulateWritesThroughNoSymlink(t *testing.T) {
	p := newProject(t, "echo 1 >a", `git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib
		git commit -qm lib; cd; mkdir outside; echo precious >outside/file`)
	c, tree := worktree.Checkout{Mirror: p.Mirror, ID: "1", Name: "box"}, p.Base
	plant := func(at, target string) {
		noError(t, errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), os.RemoveAll(at), os.Symlink(target, at)))
	}
	seed := func(planted map[string]string) error {
		noError(t, sharedOf(c).Remove(t.Context(), RemoveOptions{}))
		noError(t, c.Add(t.Context(), tree.Commit, nil))
		for at, target := range planted {
			plant(at, filepath.Join(p.Home, target))
		}
		err := populate(t.Context(), c, worktree.Layout{Tree: tree, Branch: "work"})
		if got := p.Sh("cd; ls -A outside; head -c 20 outside/file"); got != "file\nprecious" {
			t.Errorf("with the links %q, the folder outside has %q", planted, got)
			p.Sh("cd; rm -r outside; mkdir outside; echo precious >outside/file")
		}
		return err
	}

	files := map[string]string{filepath.Join(c.Dir(), "lib/.git"): "outside/file"}
	for _, name := range []string{"HEAD", "config", "packed-refs", "index", "info/exclude", "refs/heads/work"} {
		files[filepath.Join(c.SandboxGitDir(), name)] = "outside/file"
		files[filepath.Join(c.SandboxGitDir(), "modules/lib", name)] = "outside/file"
	}
	if err := seed(files); err != nil {
		t.Errorf("links in the place of files were not replaced: %v", err)
	}
	for _, name := range []string{"info", "refs", "objects", "modules", "modules/lib", "modules/lib/objects/pack"} {
		err := seed(map[string]string{filepath.Join(c.SandboxGitDir(), name): "outside"})
		if !errors.Is(err, safefs.ErrUnsafe) {
			t.Errorf("a link in the place of the folder %s: got %v, want a refusal", name, err)
		}
	}
}
