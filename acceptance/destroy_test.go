//go:build acceptance

package acceptance

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAContainerWithTheSameNameFromAnotherHomeIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	box := w.create(repo, "--name", "box")
	home := w.must("docker", "inspect", "--format", `{{index .Config.Labels "dev.foundry.home"}}`, box.Container)
	namesake := w.must("docker", "run", "--detach", "--network=none", "--label=dev.foundry.home="+home,
		"--label=dev.foundry.name=box", "--label=dev.foundry.id=0123456789ab", testImage, "sleep", "600")
	defer w.run("docker", "rm", "--force", namesake)
	w.must("docker", "pause", namesake)
	untouched := func(by string) {
		w.equal("after "+by, w.run("docker", "inspect", "--format", "{{.State.Status}}", namesake).stdout, "paused\n")
	}

	w.foundry("checkpoint", "box", "saved")
	w.foundry("rewind", "box", "saved")
	untouched("a rewind")
	w.foundry("destroy", "box")
	untouched("a destroy")
	if r := w.try("new", repo, "--name", "box", "--wd", "missing"); r.code == 0 {
		t.Fatal(r)
	}
	untouched("a failed new")

	w.foundry("restore", "box")
	backups := w.glob("repos/*/work.git/worktrees/box/*.json")
	for _, record := range append(backups, w.home.Path("sandboxes/box/state.json")) {
		check(t, os.Remove(record))
	}
	w.foundry("destroy", "box")
	untouched("the destroy of a sandbox that has lost its record")
	if left := w.owned("container"); len(left) != 1 {
		t.Errorf("the containers are %q, want the namesake alone", left)
	}
}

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
