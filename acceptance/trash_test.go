//go:build acceptance

package acceptance

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// everyKindOfWork leaves the sandbox in the middle of a rebase, with each thing that a user could miss.
const everyKindOfWork = `
printf 'out/\n.env.local\n*.log\n' >.gitignore; echo kept >tracked.log; git add -f .; git commit -qm ignore
git checkout -qb side; echo side >README.md; git commit -qam side
git checkout -q --detach; echo loose >loose.txt; git add .; git commit -qm detached; git tag was-detached
git checkout -q -b work HEAD~2; echo mine >README.md; git commit -qam mine
for n in 1 2 3; do echo $n >src/app.txt; git stash -q; done
git rebase side >/dev/null 2>&1 || true
echo staged >staged.txt; git add staged.txt; echo changed >>staged.txt
rm src/app.txt; mkdir src/app.txt empty; echo new >'src/app.txt/ü name'; printf x >"$(printf 'bad\377name')"
printf '#!/bin/sh\n' >run.sh; chmod +x run.sh; ln -s /etc/passwd link
echo SECRET=1 >.env.local; echo edited >>tracked.log
git init -q out/nested; git -C out/nested commit -q --allow-empty -m nested
mkdir locked; echo inside >locked/file; chmod 555 locked
mkdir -p ~/.claude/projects; echo transcript >~/.claude/projects/one.jsonl`

// fingerprint prints all that everyKindOfWork made.
const fingerprint = `
find . -path ./.git -prune -o ! -name .git ! -path '*/.git/*' -printf '%y %m %l %p\n' | sort | cat -v
find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 cat | cksum
git for-each-ref; git rev-parse HEAD; git stash list --format=%H; git ls-files --stage; git status
git -C out/nested log --format=%H; cat ~/.claude/projects/one.jsonl`

// createWithWork makes the sandbox "box" with every kind of work, and returns its fingerprint.
func (w *world) createWithWork(repo string, flags ...string) string {
	w.t.Helper()
	w.create(append([]string{repo, "--name", "box"}, flags...)...)
	w.sh("box", everyKindOfWork)
	return w.sh("box", fingerprint)
}

type trashEntry struct{ ID, Name string }

func (w *world) trash() []trashEntry {
	w.t.Helper()
	return decode[[]trashEntry](w, w.foundry("list", "--trash", "--json"))
}

func TestRestoreBringsEverythingBack(t *testing.T) {
	w := newWorld(t)
	before := w.createWithWork(w.repo("app"), "--network", "none", "--env", "CHOSEN=yes")
	w.contains("the work", before, "rebase in progress", "transcript", "./.env.local", "./empty")
	for what, damage := range map[string]func(box sandbox){
		"running": func(sandbox) {},
		"stopped": func(sandbox) { w.foundry("stop", "box") },
		"killed":  func(box sandbox) { w.engine().kill(box.Container) },
		"gone":    func(box sandbox) { w.engine().remove(box.Container) },
		"with a damaged state": func(sandbox) {
			w.write(w.home.Path("sandboxes/box/state.json"), `{"version": 1, "na`)
		},
	} {
		damage(w.status("box"))
		w.foundry("destroy", "box")
		w.wantNothingLeft()
		w.foundry("restore", "box")
		w.equal("a sandbox destroyed when "+what, w.sh("box", fingerprint), before)
	}
	w.equal("the mode", w.status("box").NetworkMode, "none")
	w.equal("a variable", w.sh("box", "echo $CHOSEN"), "yes")
	if left := w.trash(); len(left) != 0 {
		t.Errorf("restored sandboxes stay in the trash: %v", left)
	}
}

func TestRestoreTakesTheNewestOrAnID(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	var first sandbox
	for _, draft := range []string{"first", "second"} {
		box := w.create(repo, "--name", "box")
		w.sh("box", "echo "+draft+" >draft")
		if draft == "first" {
			first = box
			w.write(filepath.Join(box.Worktree, "host.txt"), "staged on the host")
			w.git("-C", box.Worktree, "add", "host.txt")
		}
		w.foundry("destroy", "box")
	}
	w.foundry("restore", "box")
	w.equal("the newest", w.sh("box", "cat draft"), "second")

	taken := w.try("restore", first.ID, "--json")
	w.equal("a name in use", decode[failure](w, taken.stdout).Error.Code, "already_exists")
	older := decode[sandbox](w, w.foundry("restore", first.ID, "--name", "older", "--json"))
	w.equal("the older", w.sh("older", "cat draft"), "first")
	w.equal("the host's index", w.git("-C", older.Worktree, "diff", "--cached", "--name-only"), "host.txt")
}

func TestTheTrashLeavesOutBuildOutputAndExpires(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.write("app/.gitignore", "/artifacts\n*.bin\n")
	w.in(repo).must("sh", "-c", "git add . && git commit -qm ignore")
	w.create(repo, "--name", "box")
	w.sh("box", `mkdir artifacts ~/.cache; truncate -s 1G artifacts/big
		head -c 20M /dev/urandom | split -b 100k - artifacts/part
		head -c 20M /dev/urandom | split -b 1M --additional-suffix .bin
		head -c 2M /dev/urandom >~/.cache/download
		mkdir -p ~/.local/bin/store/v10; head -c 2M /dev/urandom >~/.local/bin/store/v10/package`)

	w.contains("what destroy says", w.try("destroy", "box").stderr, "artifacts/", "*.bin")

	var size int64
	check(t, filepath.Walk(w.home.Path("trash"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	if len(w.trash()) != 1 || size >= 1<<20 {
		t.Errorf("the trash has %v in %d bytes, want one entry under 1 MB", w.trash(), size)
	}
	w.foundry("destroy-all", "--yes")
	if len(w.trash()) != 1 {
		t.Error("a fresh entry has expired")
	}
	w.with("FOUNDRY_TRASH_KEEP", "1ms").foundry("destroy-all", "--yes")
	w.equal("the expired trash", strings.Join(w.glob("trash/*"), " "), "")
}

func TestRemovalStaysInsideTheSandbox(t *testing.T) {
	w := newWorld(t)
	repo, outside := w.repo("app"), w.write("outside/precious", "precious")
	w.runAsUser(4242)
	w.create(repo, "--name", "box")
	w.sh("box", `for dir in /workspace ~ /foundry/git; do
			cd $dir; mkdir -p shut/deep; echo hidden >shut/deep/file; ln -s `+filepath.Dir(outside)+` shut/out
			mkfifo shut/pipe; chmod 0 shut/deep/file; chmod 555 shut/deep; chmod 0 shut
		done`)

	w.foundry("destroy", "box")

	content, err := os.ReadFile(outside)
	check(t, err)
	w.equal("the file outside", string(content), "precious")
	w.equal("what is left", strings.Join(append(w.glob("worktrees/*"), w.glob("sandboxes/*")...), " "), "")
	w.foundry("restore", "box")
	w.equal("an unreadable file", w.sh("box", "chmod -R u+rwX shut; cat shut/deep/file"), "hidden")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	w := newBareWorld(t)
	check(t, os.Mkdir(string(w.home), 0o700))
	w.asRoot("mount", "-t", "tmpfs", "-o", "size=96m,uid="+w.must("id", "-u"), "tmpfs", string(w.home))
	w.atEnd(func() { w.asRoot("umount", "--lazy", string(w.home)) })
	repo := w.repo("app")
	before := w.createWithWork(repo)
	filler := w.home.Path("filler")
	w.contains("filling the disk", w.run("dd", "if=/dev/zero", "of="+filler, "bs=4k").stderr, "No space left")

	for _, args := range [][]string{{"stop", "box"}, {"destroy", "box"}, {"new", repo, "--name", "other"}} {
		r := w.try(args...)
		if r.code != 1 || !strings.Contains(r.stderr, "the disk is full") {
			t.Errorf("want a failure that names the full disk: %s", r)
		}
	}

	check(t, os.Remove(filler))
	w.equal("the sandboxes", w.foundry("list", "--quiet"), "box")
	w.equal("the work", w.sh("box", fingerprint), before)
}
