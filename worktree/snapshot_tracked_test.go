package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/internal/safefs"
)

// shellWith runs a script with the variables in env, and no git config but an identity.
func shellWith(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@t.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@t.test"})
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// afterScript runs a script in a fresh checkout, with the sandbox's git directory, and saves and restores that.
func afterScript(t *testing.T, mirror *Mirror, tree *Tree, script string) map[string]string {
	t.Helper()
	c := Checkout{Mirror: mirror, Name: "box"}
	_, after, _ := roundTrip(t, t, mirror, tree, func(root *safefs.Root) {
		shellWith(t, root.Name(), script, "GIT_DIR="+c.PrivateDir(), "GIT_WORK_TREE="+c.Dir(),
			"GIT_ALTERNATE_OBJECT_DIRECTORIES="+mirror.ObjectsDir(), "HOST_GIT_DIR="+c.AdminDir())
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

// treeBomb sets $bomb to a tree of ten small objects that stands for a billion files.
const treeBomb = `bomb=$(echo x | git hash-object -w --stdin) kind='100644 blob'
for level in 1 2 3 4 5 6 7 8 9; do
	bomb=$(for n in 0 1 2 3 4 5 6 7 8 9; do printf '%s %s\t%0100d\n' "$kind" $bomb $n; done | git mktree)
	kind='040000 tree'
done
`

func TestASnapshotIsTakenOfABranchWithCountlessFiles(t *testing.T) {
	mirror, tree := snapshotMirror(t)
	after := afterScript(t, mirror, tree, `export GIT_DIR=$HOST_GIT_DIR; echo work >draft
		`+treeBomb+`git update-ref HEAD $(git commit-tree -m bomb $bomb)`)
	if !strings.HasSuffix(after["draft"], "work\n") {
		t.Errorf("the draft came back as %q", after["draft"])
	}
}

func TestASnapshotBringsBackNoGitLock(t *testing.T) {
	mirror, tree := snapshotMirror(t)
	c := Checkout{Mirror: mirror, Name: "box"}
	files := map[string]bool{c.AdminDir() + "/ORIG_HEAD.lock": false, c.Dir() + "/index.lock": true}
	for _, gitDir := range []string{c.PrivateDir(), c.PrivateDir() + "/modules/a/b", c.Dir() + "/nested/.git"} {
		for _, lock := range []string{"index", "HEAD", "config", "packed-refs", "refs/heads/a/b", "objects/maintenance"} {
			files[gitDir+"/"+lock+".lock"] = false
		}
		files[gitDir+"/checkout/Cargo.lock"] = true
	}
	roundTrip(t, t, mirror, tree, func(*safefs.Root) {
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
