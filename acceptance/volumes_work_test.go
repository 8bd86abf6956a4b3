//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestWorkGoesIntoVolumesAndComesBack(t *testing.T) {
	w := newWorld(t).cloneWithOrigin()
	w.configure("files: volume\ninclude: [.env]")
	lib := w.repo("lib")
	w.must("sh", "-ec", `git lfs install --skip-repo; git lfs track '*.dat'; echo large >a.dat; echo .env >.gitignore
		seq 9 >n; echo old >kind; git add .; git commit -qm large; git push -q origin main`)
	w.addSubmodule(w.cwd, "lib", lib, w.git("-C", lib, "rev-parse", "main"))
	w.must("sh", "-ec", "echo dirty >>README.md; rm kind src/app.txt; mkdir kind; echo new >kind/file; echo A=1 >.env")
	w.create(".", "work", "--name", "box", "--dirty", "--trust", "--copy", w.write("note", "copied\n")+":~/note")
	w.equal("the host's worktrees", fmt.Sprint(w.glob("worktrees/*")), "[]")
	w.equal("what it begins with",
		w.sh("box", "cat README.md kind/file .env a.dat lib/README.md ~/note; git status --porcelain"),
		"hello\ndirty\nnew\nA=1\nlarge\nhello\ncopied\n M README.md\n D kind\n D src/app.txt")

	w.sh("box", "echo pushed >b.dat; git add .; git commit -qm one; git push -q; git fetch -q")
	w.sh("box", "echo merged >c.dat; git add .; git commit -qm two; echo draft >draft")
	w.equal("the large file that it pushed",
		w.must("sh", "-ec", "git fetch -q; git cat-file blob origin/work:b.dat | git lfs smudge"), "pushed")
	type work struct {
		Ahead, Unpushed int
		Uncommitted     bool
	}
	w.equal("its counts", fmt.Sprint(decode[[]struct{ Work work }](w, w.foundry("list", "--json"))), "[{{2 1 true}}]")
	w.wantReadOnly(w.try("exec", "box", "--sandbox", "read-only", "--", "sh", "-ec", `id -un; cat draft
		cmp /foundry/etc/ca-bundle.pem /etc/ssl/certs/ca-certificates.crt; touch /etc/new`), "dev\ndraft", "Read-only")
	w.contains("its diff", w.foundry("diff", "box"), "+dirty", "c.dat", "+draft")

	w.must("sh", "-ec", "git checkout -q .; sed -i s/1/one/ n; echo more >d.dat; git add n d.dat; git commit -qm moved")
	w.foundry("update", "box")
	w.equal("after an update", w.sh("box", "git log -3 --format=%s; head -1 n; cat d.dat; git status --porcelain"),
		"two\none\nmoved\none\nmore\n?? draft")
	w.foundry("merge", "box", "--all")
	w.equal("what was merged", w.must("cat", "c.dat", "draft", "kind/file"), "merged\ndraft\nnew")
}

func TestWorkMovesBetweenFoldersAndVolumes(t *testing.T) {
	w := newWorld(t)
	w.use(variant{tags: "faults"})
	before := w.createWithWork(w.repo("app"))
	w.foundry("checkpoint", "box", "shared")
	w.foundry("destroy", "box")
	inVolumes := w.with("FOUNDRY_FILES", "volume")
	w.wantExit(inVolumes.with("CRASHPOINT", "kill:restore.files").try("restore", "box"), killed)
	inVolumes.foundry("restore", "box")
	w.equal("the host's worktrees", fmt.Sprint(w.glob("worktrees/*")), "[]")
	w.equal("restored into volumes", w.sh("box", fingerprint), before)

	w.sh("box", "git rebase --abort; git reset -q --hard; chmod -R u+w .; git clean -qffdx; git stash clear; rm .git")
	w.wantExit(w.with("CRASHPOINT", "kill:rewind.files").try("rewind", "box", "shared"), killed)
	w.equal("after a rewind that was killed", w.sh("box", fingerprint), before)
	w.foundry("checkpoint", "box", "volume")

	for _, step := range []string{"destroy.archived", "destroy.recorded"} {
		w.wantExit(w.with("CRASHPOINT", "kill:"+step).try("destroy", "box"), killed)
	}
	w.contains("the trash", w.foundry("list", "--trash"), "box", "commits")
	w.with("FOUNDRY_FILES", "shared").foundry("restore", "box")
	w.equal("restored into folders", w.sh("box", fingerprint), before)
	w.equal("the host's worktree", w.readFile(w.status("box").Worktree+"/staged.txt"), "staged\nchanged\n")
	w.sh("box", "rm staged.txt")
	w.foundry("rewind", "box", "volume")
	w.equal("rewound to a checkpoint of volumes", w.sh("box", fingerprint), before)
}

func TestAForkAndARebuildInVolumesKeepTheWork(t *testing.T) {
	w := newWorld(t)
	w.configure("files: volume")
	w.create(w.project("app", "src/a", "a", "other/b", "b")+"/src", "--name", "box", "--sparse")
	const look = "test ! -e ../other; git log --format=%s; git status --porcelain; cat ~/note"
	before := w.sh("box", "git commit -q --allow-empty -m own; echo draft >draft; echo note >~/note; "+look)
	w.foundry("fork", "box", "--name", "twin")
	w.equal("the fork", w.sh("twin", "git branch --show-current; "+look), "foundry/twin\n"+before)

	w.configure("files: volume\nsetup: ['rm /workspace/src/draft ~/note; false']")
	w.mustFail("rebuild", "box")
	w.equal("after a rebuild that failed", w.sh("box", look), before)
	w.configure("files: volume")
	w.foundry("rebuild", "box", "--copy", w.write("added", "added\n")+":~/added")
	w.equal("after a rebuild", w.sh("box", look+" ~/added"), before+"\nadded")
}

func TestVolumesOutOfReachOfferTheLastSyncedCommit(t *testing.T) {
	w := newWorld(t).cloneWithOrigin()
	w.configure("files: volume")
	link, engine := w.path("link.sock"), strings.TrimPrefix(engineAddress(), "unix://")
	check(t, os.Symlink(engine, link))
	w.setenv("DOCKER_HOST", "unix://"+link)
	box := w.create(".", "work", "--name", "box")
	// Only the stop can bring this commit back.
	w.killGateways()
	w.engine().sh(box.Container, "echo own >own; git add own; git commit -qm own; echo draft >draft")
	w.foundry("checkpoint", "box", "draft")
	w.foundry("stop", "box")
	check(t, os.Remove(link))

	w.wantExit(w.try("diff", "box"), 0, "+own", "out of reach")
	for _, command := range []string{"merge", "push"} {
		w.wantExit(w.try(command, "box"), 1, "--last-synced", "s ago")
	}
	w.equal("what was taken unasked", w.git("log", "--all", "--format=%s", "--", "own"), "")
	for _, command := range []string{"merge", "push"} {
		w.wantExit(w.try(command, "box", "--last-synced"), 0, "may have newer work")
	}
	w.equal("what was taken", w.must("sh", "-ec", "cat own; git fetch -q; git show origin/work:own"), "own\nown")

	w.wantExit(w.try("destroy", "box", "--without-engine"), 1, "--last-synced")
	w.foundry("destroy", "box", "--without-engine", "--last-synced")
	check(t, os.Symlink(engine, link))
	w.foundry("restore", "box")
	w.equal("what is restored", w.sh("box", "git log -1 --format=%s; git status --porcelain"), "own")
	w.foundry("rewind", "box", "draft")
	w.equal("what its checkpoint has", w.sh("box", "cat draft"), "draft")

	w.wantExit(w.try("prune", "--yes"), 0, "never saved", "docker cp "+box.Container+":/workspace")
	w.must("docker", "cp", box.Container+":/workspace/draft", w.path("rescued"))
	w.equal("what the old volume has", w.readFile("rescued"), "draft\n")
}
