package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

// afterScript runs a script in a fresh checkout, with the sandbox's git directory, and saves and restores that.
func afterScript(t *testing.T, mirror *worktree.Mirror, tree *git.Tree, script string) map[string]string {
	t.Helper()
	c := worktree.Checkout{Mirror: mirror, Name: "box"}
	_, after, _ := roundTrip(t, t, mirror, tree, func(root *safefs.Root) {
		worktreetest.ShellWith(t, root.Name(), script, "GIT_DIR="+c.SandboxGitDir(), "GIT_WORK_TREE="+c.Dir(),
			"GIT_ALTERNATE_OBJECT_DIRECTORIES="+mirror.ObjectsDir(), "HOST_GIT_DIR="+c.HostGitDir())
	})
	return after
}

func TestASnapshotKeepsForceAddedFilesWhateverTheIndex(t *testing.T) {
	const add, outside = "git add -f forced.o; ", "unset GIT_DIR GIT_WORK_TREE GIT_ALTERNATE_OBJECT_DIRECTORIES; "
	const large = "yes | head -c 9000000 | tee forced.o >output.o; "
	mirror, tree := snapshotMirror(t)
	for _, c := range []struct {
		index, script, dir string
		unreadable         bool
	}{
		{index: "plain", script: large + add},
		{index: "of version 4", script: large + add + "git update-index --index-version 4"},
		{index: "split", script: large + add + "git update-index --split-index"},
		{index: "the host's", script: large + `GIT_DIR=$HOST_GIT_DIR git add -f forced.o`},
		{index: "of SHA-256", dir: "n/",
			script: outside + "git init -q --object-format=sha256 n; cd n; echo '*.o' >.gitignore; " + large + add},
		{index: "damaged", script: large + add + `echo damaged >"$GIT_DIR/index"`, unreadable: true},
		{index: "too large", script: large + add + `truncate -s 600M "$GIT_DIR/index"`, unreadable: true},
	} {
		after := afterScript(t, mirror, tree, c.script)
		if after[c.dir+"forced.o"] == "" {
			t.Errorf("with an index that is %s, the force-added file is lost", c.index)
		}
		if kept := after[c.dir+"output.o"] != ""; kept != c.unreadable {
			t.Errorf("with an index that is %s, ignored output is kept: %t", c.index, kept)
		}
	}
}

func TestASnapshotKeepsWhatUnreadRulesMayExcept(t *testing.T) {
	mirror, tree := snapshotMirror(t)
	after := afterScript(t, mirror, tree, `mkdir long many plain
		{ yes '# comment' | head -n 200000; echo '!x.o'; } >long/.gitignore
		{ seq 20000; echo '!x.o'; } >many/.gitignore
		yes | head -c 9000000 | tee long/x.o many/x.o >plain/x.o`)
	for name, want := range map[string]bool{"long/x.o": true, "many/x.o": true, "plain/x.o": false} {
		if kept := after[name] != ""; kept != want {
			t.Errorf("%s: kept is %t, want %t", name, kept, want)
		}
	}
}

func TestASnapshotIsTakenOfABranchWithCountlessFiles(t *testing.T) {
	mirror, tree := snapshotMirror(t)
	after := afterScript(t, mirror, tree, `export GIT_DIR=$HOST_GIT_DIR; echo work >draft
		`+worktreetest.TreeBomb+`git update-ref HEAD $(git commit-tree -m bomb $bomb)`)
	if !strings.HasSuffix(after["draft"], "work\n") {
		t.Errorf("the draft came back as %q", after["draft"])
	}
}

func TestASnapshotBringsBackNoGitLock(t *testing.T) {
	mirror, tree := snapshotMirror(t)
	c := worktree.Checkout{Mirror: mirror, Name: "box"}
	files := map[string]bool{c.HostGitDir() + "/ORIG_HEAD.lock": false, c.Dir() + "/index.lock": true}
	for _, gitDir := range []string{c.SandboxGitDir(), c.SandboxGitDir() + "/modules/a/b", c.Dir() + "/nested/.git"} {
		for _, lock := range []string{"index", "HEAD", "config", "packed-refs", "refs/heads/a/b", "objects/maintenance"} {
			files[gitDir+"/"+lock+".lock"] = false
		}
		files[gitDir+"/checkout/Cargo.lock"] = true
	}
	roundTrip(t, t, mirror, tree, func(*safefs.Root) {
		for name := range files {
			worktreetest.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
			worktreetest.NoError(t, os.WriteFile(name, nil, 0o644))
		}
	})
	for name, want := range files {
		if _, err := os.Stat(name); (err == nil) != want {
			t.Errorf("%s: want it back: %t, got %v", name, want, err)
		}
	}
}
