//go:build acceptance

package acceptance

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestASandboxWithAnUnknownBaseGoesToTheTrash(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "box")
	w.sh("box", "git commit -q --allow-empty -m mine; echo idea >draft")
	path := w.home.Path("sandboxes/box/state.json")
	record, err := os.ReadFile(path)
	check(t, err)
	w.write(path, strings.ReplaceAll(string(record), box.Base, strings.Repeat("1", len(box.Base))))

	w.foundry("destroy", "box")

	w.foundry("restore", "box")
	w.equal("the work", w.sh("box", "cat draft; git status --porcelain"), "idea\n?? draft")
	w.contains("the log", w.foundry("log", "box"), "mine")
}

func TestExpiryKeepsUnpushedCommits(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	for _, name := range []string{"box", "merged", "untouched"} {
		w.create(repo, "--name", name)
	}
	w.sh("box", `git checkout -qb side; echo side >file; git add .; git commit -qm side; git pack-refs --all
		git checkout -q -; git commit -q --allow-empty -m ahead`)
	w.sh("merged", "git commit -q --allow-empty -m merged")
	w.in(repo).foundry("merge", "merged")

	r := w.with("FOUNDRY_TRASH_KEEP", "1ms").try("destroy-all", "--yes")

	w.equal("the trash", strings.Join(w.glob("trash/*"), " "), "")
	w.foundry("prune", "--yes")
	if len(w.glob("repos/*/work.git")) == 0 {
		t.Fatal("the mirror is gone, and the commits with it")
	}
	w.equal("the kept commits", strings.Join(slices.Sorted(strings.FieldsSeq(w.keptBranches())), " "), "ahead side")
	w.git("--git-dir", w.glob("repos/*/work.git")[0], "fsck", "--connectivity-only")
	w.contains("what it says", r.stderr, "kept/box-")
}
