//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASandboxWhoseSetUpFailedIsKeptAndRebuilt(t *testing.T) {
	w := newWorld(t)
	site := w.serve(reply("site"))
	const settings = "network: {connect_to: {site.test: %q, later.test: %[1]q}}\n"
	w.configure(settings+"env: {GONE: x}", site.addr())
	repo := w.project("app", ".gitignore", "node_modules\n", ".foundry.yaml", `
services:
  db:
    image: `+testImage+`
    init: true
    command: [sh, -c, 'echo >>/data/starts; printf "start $$(wc -l </data/starts)\033]0;x\a\n"; sleep infinity']
    volumes: [data:/data]
setup:
  - printf 'working\033[2J\b\n'; test "$OK" || { rm -rf node_modules draft ~/note; git stash -q -u; exit 7; }
`)
	data := filepath.Dir(w.write("data/file", "mounted"))

	kept := w.try("new", repo, "--name", "box", "--keep-failed", "--mount", data+":/data:ro", "--allow", "site.test")
	w.wantExit(kept, 1, "  setup | working\\b\n", "failed with exit code 7", "foundry rebuild box")
	w.sh("box", "echo idea >draft; echo note >~/note; mkdir node_modules; head -c 300000 /dev/zero >node_modules/big")
	w.foundry("allow", "box", "later.test")
	w.foundry("checkpoint", "box", "early")
	w.sh("box", "echo installed >/opt/by-hand")
	const look = `echo $(cat draft ~/note; wc -c <node_modules/big; git stash list) $(cat /data/file) \
		$(curl -fsS http://site.test) $(curl -fsS http://later.test) $GONE $OK`

	w.configure(settings, site.addr())
	failed := w.try("rebuild", "box", "--memory", "1g", "--json")
	w.equal("the code", decode[failure](w, failed.stdout).Error.Code, "setup_failed")
	w.lacks("stderr with --json", failed.stderr, "setup |")
	w.equal("the old container's root", w.sh("box", "cat /opt/by-hand"), "installed")
	w.equal("the sandbox after a failure", w.sh("box", look), "idea note 300000 mounted site site x")

	w.foundry("rebuild", "box", "--env", "OK=ok", "--", "echo", "again")
	w.equal("the rebuilt sandbox", w.sh("box", look), "idea note 300000 mounted site site ok")
	w.equal("its command", w.foundry("logs", "box", "--follow")[:5], "again")
	w.contains("its checkpoints", w.foundry("checkpoint", "box", "--list"), "early", "before-rebuild")
	w.contains("its audit log", w.foundry("audit", "box"), "later.test")
	w.equal("the containers", fmt.Sprint(len(w.engine().owned("container"))), "2")
	details := decode[struct {
		Services []struct{ Name, State string }
		Problems []struct{ Message string }
	}](w, w.foundry("status", "box", "--json"))
	w.equal("its services and problems", fmt.Sprint(details), "{[{db running}] []}")

	follower := w.start(w.command(w.bin, "logs", "box", "db", "--follow"))
	w.eventually("the service's output", func() bool { return strings.Contains(follower.stdout.String(), "start 4\n") })
	w.foundry("stop", "box", "--grace", "0s")
	w.wantExit(follower.wait(), 0)
	// The second start was in a container with less memory, on the same volume.
	w.equal("the output of a stopped service", w.foundry("logs", "box", "db"), "start 1\nstart 3\nstart 4")
	w.equal("its last line", w.foundry("logs", "box", "db", "--tail", "1"), "start 4")
	w.wantExit(w.try("logs", "box", "cache"), 1, "it has db")
}

func TestCopyingInAndOut(t *testing.T) {
	w := newWorld(t)
	shared := filepath.Dir(w.write("top/shared/file", ""))
	w.create(w.repo("app"), "--name", "box", "--mount", shared+":/shared")
	w.write("in/a:b", "colon")
	w.foundry("stop", "box", "--grace", "0s")

	w.in(w.path("in")).foundry("cp", "a:b", "box:/tmp/new/")
	w.foundry("cp", w.path("in"), "box:docs")
	w.equal("what went in", w.sh("box", "cat /tmp/new/a:b docs/a:b"), "coloncolon")
	w.write(filepath.Join(w.must("sh", "-c", "echo $HOME"), ".ssh/id"), "key")
	w.wantExit(w.try("cp", "~/.ssh", "box:"), 1, "your ssh keys")
	w.wantExit(w.try("cp", w.path("in/a:b"), "box:.git"), 1, "its own .git")

	w.sh("box", `cd /tmp/new; git init -q repo; git init -q --bare bare; mkfifo pipe; ln -s /etc/passwd out
		ln -s a:b in; echo 'echo hi' >run; chmod 6755 run; ln -s `+w.path("in")+` /shared/link`)
	out := w.try("cp", "box:/tmp/new", w.path("out"))
	w.wantExit(out, 0, "repo/.git is left out", "bare/HEAD is left out", "pipe is left out", "out is left out")
	listing := w.in(w.path("out")).must("sh", "-c", "echo $(ls -A . repo); cat in; find . -perm /6000; ./run")
	w.equal("what came out", listing, ".: a:b bare in repo run repo:\ncolonhi")
	w.wantExit(w.try("cp", "box:README.md", shared+"/link"), 1, "could swap it for a symlink")
	w.wantExit(w.try("cp", shared+"/file", "box:"), 1, "could swap it for a symlink")
	w.sh("box", "mkdir -p /tmp/top/shared; echo new >/tmp/top/shared/file")
	w.wantExit(w.try("cp", "box:/tmp/top/.", filepath.Dir(shared)), 1, "could swap it for a symlink")
	w.foundry("cp", "box:/tmp/top/.", filepath.Dir(shared), "--allow-dangerous-mount")
	w.equal("the shared file", w.sh("box", "cat /shared/file"), "new")
	w.wantExit(w.try("cp", "box:README.md", "~/.ssh/id"), 1, "your ssh keys")
	w.wantExit(w.try("cp", "box:nothing", w.path("in")), 1, "has no file or folder /workspace/nothing")
	entries, err := os.ReadDir(w.path("in"))
	check(t, err)
	w.equal("the files after those refusals", fmt.Sprint(len(entries)), "1")
}
