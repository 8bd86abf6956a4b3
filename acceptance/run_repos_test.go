//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// startWaitingRun starts a confined command, and returns a function that lets it end.
func (w *world) startWaitingRun() (finish func() result) {
	cmd := w.command(w.bin, "run", "--", "sh", "-c", "echo ready; cat")
	input, err := cmd.StdinPipe()
	check(w.t, err)
	p := w.start(cmd)
	w.eventually("the command", func() bool { return p.stdout.String() != "" })
	return func() result {
		check(w.t, input.Close())
		return p.wait()
	}
}

func TestRunPlantsNoRepositoryThatGitObeys(t *testing.T) {
	onlyOnLinux(t, "on macOS the files are refused, not quarantined")
	w := newRunWorld(t)
	plant := fmt.Sprintf(`git init -q node_modules/x; git -C node_modules/x commit -q --allow-empty -m x
		git update-index --add --cacheinfo "160000,$(git -C node_modules/x rev-parse HEAD),node_modules/x"
		git -C node_modules/x config core.fsmonitor 'echo ran >%s; false'`, w.path("mark"))
	w.wantExit(w.runConfined(plant), 0, "node_modules/x/.git/config")
	w.git("status")
	w.equal("the mark", w.readFile("mark"), "absent")

	w.must("sh", "-ec", plant)
	w.git("status")
	w.equal("the mark, with no confinement", w.readFile("mark"), "ran\n")
	w.wantExit(w.runConfined("echo >>node_modules/x/.git/config"), 2, "Read-only")
}

func TestRunLeavesTheUsersNewWorktreeWhole(t *testing.T) {
	w := newRunWorld(t)
	finish := w.startWaitingRun()
	w.git("worktree", "add", "-q", "-b", "beside", "../wt")
	w.equal("what the run said", finish().stderr, "")
	w.equal("the worktree's branch", w.git("-C", "../wt", "branch", "--show-current"), "beside")
}

func TestRunsBesideEachOtherMakeAndRemoveRepositories(t *testing.T) {
	onlyOnLinux(t, "on macOS a command makes no repository")
	w := newRunWorld(t)
	const script = `for round in 1 2 3 4 5; do
		foundry run -- sh -c 'git init -q "$0"; rm -r "$0"' "repo-$0-$round" || exit
	done`
	var runs []*process
	for i := range 8 {
		runs = append(runs, w.start(w.command("sh", "-c", script, fmt.Sprint(i))))
	}
	for _, p := range runs {
		w.wantExit(p.wait(), 0)
	}
}

func TestRunGuardsManyFiles(t *testing.T) {
	onlyOnLinux(t, "it is about mounts")
	w := newRunWorld(t)
	for i := range 150 {
		w.write(fmt.Sprintf("home/app/packages/%d/.envrc", i), "mine")
		w.write(fmt.Sprintf("home/app/packages/%d/key.pem", i), "secret")
	}
	const script = `cd packages
		refused() { if "$@" 2>/dev/null; then echo "not refused: $*"; fi; }
		refused touch 149/.envrc; refused rm 149/.envrc; refused mv 149 other; refused cat 149/key.pem
		refused umount 149/.envrc; refused touch ../../outside
		echo kept >0/a; ln 0/a 149/a; grep CapEff /proc/self/status; id -u`
	// This bwrap says how many arguments it has, and can refuse to run in a namespace of foundry's.
	own := w.must("readlink", "/proc/self/ns/mnt")
	shim := func(name, inNamespace string) string {
		path := w.write(name+"/bwrap", `#!/bin/sh
			if [ "$(readlink /proc/self/ns/mnt)" != "`+own+`" ]; then `+inNamespace+`; fi
			echo $(($# / 1000)) thousand; exec /usr/bin/bwrap "$@"`)
		check(t, os.Chmod(path, 0o755))
		return filepath.Dir(path) + ":/usr/bin:/bin"
	}
	plain, refusing := shim("plain", ":"), shim("refusing", "exit 1")
	run := func(path, arguments string) {
		r := w.with("PATH", path).runConfined(script+"; rm 0/a 149/a", "--deny-read", "**/*.pem")
		w.equal("the output", r.stdout+r.stderr, arguments+"\nCapEff:\t0000000000000000\n"+w.must("id", "-u")+"\n")
	}
	runQuickly := func() {
		if w.run("unshare", "--map-root-user", "--mount", "true").code == 0 {
			run(plain, "0 thousand")
		} else {
			run(plain, "1 thousand")
		}
	}
	runQuickly()
	run(refusing, "1 thousand")
	w.asOrdinaryUser()
	runQuickly()
}

func TestRunReadsTheTerminalWhereStopsAreIgnored(t *testing.T) {
	w := newRunWorld(t)
	shell := *w
	shell.bin = "sh"
	// tmux starts the command of a new session in this way.
	term := shell.terminal("-c",
		`trap "" TTIN TTOU; foundry run -- sed 's/^/got /;q' || exit; read -r line; echo "then $line"`)
	term.send("one\n")
	term.expect("got one")
	term.finish("two\n")
	term.expect("then two")
}

func TestRunAddsAPackagesSettingsToTheRepositorys(t *testing.T) {
	w := newRunWorld(t)
	site := w.serve(reply("served"))
	local := fmt.Sprint("localhost:", site.port())
	w.configure("network: {allow: [%q]}", local)
	for _, name := range []string{"keys/a", "src/keys/b", "../out/old"} {
		w.write("home/app/"+name, "secret")
	}
	w.write("home/app/src/.foundry.yaml",
		"filesystem: {deny_read: [keys], allow_write: [../../out]}\nnetwork: {mode: limited}")
	src := w.in("home/app/src")
	src.wantExit(src.runConfined("cat ../keys/a && curl -fsS "+local+" && make --version >/dev/null"), 0, "served")

	w.write("home/app/.foundry.yaml",
		`{filesystem: {deny_read: [keys]}, network: {mode: none}, commands: [{prefix: [make], decision: forbid}]}`)
	src.wantExit(src.runConfined("make --version"), 126, "forbid make")
	src.wantExit(src.runConfined("touch ../../out/new"), 1, "until you run `foundry trust` (new)")
	w.write("home/app/src/.foundry.yaml",
		"filesystem: {deny_read: [keys], allow_write: [../../out], allow_read: [../keys]}\nnetwork: {mode: limited}")
	w.wantExit(w.try("trust", "--yes"), 0, "filesystem.allow_write: ../out (src/.foundry.yaml:1)")
	src.wantExit(src.runConfined("touch ../../out/new"), 0, "network.mode: limited, which is left out, as a package")
	for _, script := range []string{"cat ../keys/a", "cat keys/b", "curl -fsS " + local} {
		if r := src.runConfined(script); r.code == 0 || strings.Contains(r.stderr, "until you run `foundry trust`") {
			t.Errorf("want a failure, and no advice that can't help: %v", r)
		}
	}
	w.equal("the requests", fmt.Sprint(len(site.requests())), "1")
}

func TestTrustGrantsWhatRunAsksForAfterAnEdit(t *testing.T) {
	w := newRunWorld(t)
	w.write("home/one/old", "")
	w.write("home/two/old", "")
	w.write("home/app/.foundry.yaml", "filesystem: {allow_write: [../one]}")
	w.must("sh", "-ec", "git add .foundry.yaml; git commit -qm settings; foundry trust --yes")
	w.write("home/app/.foundry.yaml", "filesystem: {allow_write: [../one, ../two]}")
	w.wantExit(w.runConfined("touch ../two/new"), 1, "foundry trust")
	w.wantExit(w.try("trust", "--yes"), 0, "../two")
	r := w.runConfined("touch ../one/new ../two/new")
	w.equal("the result", fmt.Sprint(r.code, r.stderr), "0")
}
