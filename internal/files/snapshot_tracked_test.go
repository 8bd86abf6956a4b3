package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/safefs"
	"foundry/worktree/worktreetest"
)

// afterScript runs a script in a fresh checkout, with the sandbox's git directory, and saves and restores that.
func afterScript(t *testing.T, s Shared, script string) map[string]string {
	t.Helper()
	const export = "export GIT_DIR=$1 GIT_WORK_TREE=$PWD GIT_ALTERNATE_OBJECT_DIRECTORIES=$2 HOST_GIT_DIR=$3\n"
	c := s.Checkout
	_, after, _ := roundTrip(t, s, func(*safefs.Root) {
		worktreetest.Shell(t, c.Dir(), export+script, c.SandboxGitDir(), c.Mirror.ObjectsDir(), c.HostGitDir())
	})
	return after
}

func TestASnapshotKeepsForceAddedFilesWhateverTheIndex(t *testing.T) {
	const add, outside = "git add -f forced.o; ", "unset GIT_DIR GIT_WORK_TREE GIT_ALTERNATE_OBJECT_DIRECTORIES; "
	const large = "yes | head -c 9000000 | tee forced.o >output.o; "
	s := newShared(t)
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
		after := afterScript(t, s, c.script)
		if after[c.dir+"forced.o"] == "" {
			t.Errorf("with an index that is %s, the force-added file is lost", c.index)
		}
		if kept := after[c.dir+"output.o"] != ""; kept != c.unreadable {
			t.Errorf("with an index that is %s, ignored output is kept: %t", c.index, kept)
		}
	}
}

func TestASnapshotKeepsWhatUnreadRulesMayExcept(t *testing.T) {
	s := newShared(t)
	after := afterScript(t, s, `mkdir long many plain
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
	s := newShared(t)
	after := afterScript(t, s, `export GIT_DIR=$HOST_GIT_DIR; echo work >draft
		`+worktreetest.TreeBomb+`git update-ref HEAD $(git commit-tree -m bomb $bomb)`)
	if !strings.HasSuffix(after["draft"], "work\n") {
		t.Errorf("the draft came back as %q", after["draft"])
	}
}

func TestASnapshotBringsBackNoGitLock(t *testing.T) {
	s := newShared(t)
	c := s.Checkout
	files := map[string]bool{c.HostGitDir() + "/ORIG_HEAD.lock": false, c.Dir() + "/index.lock": true}
	gitDirs := []string{c.SandboxGitDir(), c.SandboxGitDir() + "/modules/a/b", c.Dir() + "/nested/.git"}
	for _, gitDir := range gitDirs {
		locks := []string{"index", "HEAD", "config", "packed-refs", "refs/heads/a/b", "objects/maintenance"}
		for _, lock := range locks {
			files[gitDir+"/"+lock+".lock"] = false
		}
		files[gitDir+"/checkout/Cargo.lock"] = true
	}
	roundTrip(t, s, func(*safefs.Root) {
		for name := range files {
			noError(t, os.MkdirAll(filepath.Dir(name), 0o755))
			noError(t, os.WriteFile(name, nil, 0o644))
		}
	})
	for name, want := range files {
		if _, err := os.Stat(name); (err == nil) != want {
			t.Errorf("%s: want it back: %t, got %v", name, want, err)
		}
	}
}
