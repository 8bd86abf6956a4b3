package image

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"foundry/worktree/worktreetest"
)

func TestNodesHeadersAreFoundBehindALink(t *testing.T) {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	worktreetest.NoError(t, err)
	program := &fstest.MapFile{Mode: 0o755}
	worktreetest.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"my node/bin/node": program, "bare/bin/node": program,
		"my node/include/node/node_version.h": {Data: []byte("#ifndef X\n\n#define NODE_MAJOR_VERSION 22\n")},
	}))
	worktreetest.NoError(t, os.Symlink("my node/bin/node", dir+"/node"))
	for path, want := range map[string]string{dir: "22 " + dir + "/my node\n", dir + "/bare/bin": ""} {
		cmd := exec.Command("/bin/sh", "-c", nodeScript)
		cmd.Env = []string{"PATH=" + path + ":/usr/bin:/bin"}
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Errorf("in %s: got %q, %v", path, got, err)
		}
	}
}
