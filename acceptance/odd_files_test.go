//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// wantSparse ends the test if a sparse file has been filled.
func (w *world) wantSparse(when, path string, size int64) {
	w.t.Helper()
	info, err := os.Stat(path)
	check(w.t, err)
	if used := info.Sys().(*syscall.Stat_t).Blocks * 512; info.Size() != size || used > 1<<20 {
		w.t.Fatalf("after %s, %s has %d bytes and takes up %d; want %d, nearly all holes",
			when, path, info.Size(), used, size)
	}
}

func TestSparseFilesStaySparse(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	// The small size goes first, so that a bug ends the test before it fills the disk.
	for _, size := range []int64{16 << 20, 200 << 30} {
		sparse := func(file, word string) string {
			return fmt.Sprintf("truncate -s %d %s; printf %s | dd of=%[2]s bs=1 seek=%[4]d conv=notrunc status=none;",
				size, file, word, size/2)
		}
		whole := func(when, name string) {
			t.Helper()
			for _, file := range []string{"dirty.img", "copied.img", "README.md"} {
				w.wantSparse(when, w.home.Worktree(name)+"/"+file, size)
			}
			w.wantSparse(when, w.home.Sandbox(name)+"/guest/home/home.img", size)
			read := "for f in *.img README.md ~/home.img; do dd if=$f bs=1 skip=" + strconv.FormatInt(size/2, 10)
			w.equal("the data after "+when, w.sh(name, read+" count=4 status=none; done"), "copydirttreehome")
		}
		w.must("sh", "-ec", sparse("app/dirty.img", "dirt")+sparse("copied.img", "copy"))
		w.create(repo, "--name", "box", "--dirty", "--copy", w.path("copied.img")+":/workspace/copied.img")
		w.sh("box", sparse("README.md", "tree")+sparse("$HOME/home.img", "home")+"echo idea >draft")
		whole("new", "box")

		w.foundry("checkpoint", "box", "one")
		w.sh("box", "rm dirty.img;"+sparse("copied.img", "edit"))
		w.foundry("rewind", "box", "one")
		whole("rewind", "box")
		w.foundry("fork", "box", "--name", "fork")
		whole("fork", "fork")
		w.foundry("destroy", "box")
		w.foundry("restore", "box")
		whole("restore", "box")

		w.contains("the list", w.foundry("list"), "dirty")
		diff := w.try("diff", "box")
		w.contains("the diff", diff.stdout, "+idea")
		if size > 256<<20 {
			w.contains("the warning", diff.stderr, "256 MiB", "dirty.img", "copied.img", "README.md")
		} else {
			w.contains("the diff", diff.stdout, "dirty.img", "copied.img", "README.md")
		}
		w.foundry("destroy-all", "--yes", "--purge")
	}
}

// deepFoldersScript makes folders with a file in each, nested beyond the longest path.
func deepFoldersScript(depth int) string {
	return fmt.Sprintf(`python3 -c 'import os
for n in range(%d): os.mkdir("d"); os.chdir("d"); open("f", "w").write("x")'`, depth)
}

func TestADeepFolderIsSavedUpToTheLimitAndAlwaysRemoved(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	const count = "find d -type f -printf x | wc -c"
	w.sh("box", deepFoldersScript(500))
	w.foundry("checkpoint", "box", "deep")
	w.sh("box", "rm -r d")
	w.foundry("rewind", "box", "deep")
	w.foundry("fork", "box", "--name", "fork")
	w.foundry("destroy", "box")
	w.foundry("restore", "box")
	for _, name := range []string{"box", "fork"} {
		w.equal("the files of "+name, w.sh(name, count), "500")
		w.contains("its diff", w.foundry("diff", name, "--stat"), strings.Repeat("d/", 500)+"f")
	}

	w.sh("box", "rm -r d; "+deepFoldersScript(3000))
	w.contains("the list", w.foundry("list"), "box")
	w.foundry("status", "box")
	w.contains("the diff's warning", w.try("diff", "box", "--stat").stderr, "1000 folders deep")
	for _, refused := range [][]string{{"checkpoint", "box"}, {"rewind", "box", "deep"}, {"destroy", "box"}} {
		r := w.try(refused...)
		if r.code == 0 || !strings.Contains(r.stderr, "1000 folders deep") || len(r.stderr) > 1000 {
			t.Fatalf("want a short refusal that names the limit: %v", r)
		}
	}
	w.equal("the files after the refusals", w.sh("box", count), "3000")
	w.must("sh", "-c", "ulimit -n 1024; foundry destroy box fork --purge")
	w.wantNothingLeft()
}

func TestReadingARunningSandboxChangesNoFileMode(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.runAsUser(4242)
	w.create(repo, "--name", "box")
	w.sh("box", "mkdir shut; echo inside >shut/file; echo closed >closed; chmod 0 shut closed")
	const stamps = "stat -c '%n %a %z' shut closed"
	before := w.sh("box", stamps)
	for _, look := range [][]string{
		{"status", "box"}, {"list"}, {"diff", "box"}, {"destroy-all", "--yes", "--idle", "1h"},
	} {
		w.foundry(look...)
		w.equal("the modes and times after "+look[0], w.sh("box", stamps), before)
	}

	// Files with no permissions are saved all the same, while the sandbox is paused.
	w.foundry("checkpoint", "box", "one")
	w.foundry("fork", "box", "--name", "fork")
	w.sh("box", "chmod 700 shut; rm -rf shut closed")
	w.foundry("rewind", "box", "one")
	for _, name := range []string{"box", "fork"} {
		got := w.sh(name, "stat -c %a shut closed; chmod 700 shut closed; cat shut/file closed")
		w.equal("what was closed in "+name, got, "0\n0\ninside\nclosed")
	}
}

func TestADiffLeavesOutOnlyAFloodOfNewFiles(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	w.sh("box", `echo edit >src/app.txt; echo idea >draft; python3 -c 'import os
for n in range(50001): os.link("draft", "src/%d" % n)'`)
	type review struct {
		Files    []struct{ Path string }
		Warnings []string
	}
	expect := func(files string, warning ...string) {
		t.Helper()
		got := decode[review](w, w.foundry("diff", "box", "--json"))
		w.equal("the files", fmt.Sprintf("%.100s", fmt.Sprint(got.Files)), files)
		w.contains("the warnings", strings.Join(got.Warnings, "\n"), warning...)
		if len(warning) == 0 {
			w.equal("the warnings", strings.Join(got.Warnings, "\n"), "")
		}
	}
	expect("[{draft} {src/app.txt}]", "50001 new files in src/", "limit of 50000")
	w.sh("box", "echo '[0-9]*' >.gitignore")
	expect("[{.gitignore} {draft} {src/app.txt}]")
}
