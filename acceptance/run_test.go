//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// newRunWorld is a world in the checkout home/app, whose engine doesn't answer.
func newRunWorld(t *testing.T) *world {
	t.Parallel()
	w := makeWorld(t)
	if !*noEngine {
		w.warm()
	}
	app := w.in(w.repo("home/app")).withoutEngine()
	// With no package tool on the PATH, none is asked for its registries.
	app.setenv("PATH", filepath.Dir(w.bin)+":/usr/bin:/bin")
	return app
}

// runConfined runs a script under `foundry run`, whatever its exit code.
func (w *world) runConfined(script string, flags ...string) result {
	w.t.Helper()
	return w.try(append(append([]string{"run"}, flags...), "--", "sh", "-ec", script)...)
}

func TestRunWarnsOfSurprisingSettings(t *testing.T) {
	w := newRunWorld(t)
	w.write("home/app/notes/mine.txt", "untracked")
	w.equal("hiding what is untracked", w.runConfined("true", "--deny-read", "notes").stderr, "")
	w.wantExit(w.runConfined("true", "--deny-read", "src"), 0, "git tracks what is hidden", "app/src")
	w.wantExit(w.runConfined("true", "--allow-write", "../missing"), 2, "make it first")

	w.write("home/app/.foundry.yaml", "commands: [{prefix: [make], decision: forbid}]")
	w.wantExit(w.try("policy", "check", "--", "make"), 0, "forbid: ")
	w.wantExit(w.try("config"), 0, "uncommitted changes")
}

func TestRunLeavesNothingBehind(t *testing.T) {
	w := newRunWorld(t)
	listing := func() string { return w.must("find", w.path("home")) }
	w.wantExit(w.runConfined("true"), 0)
	before := listing()
	r := w.runConfined(`echo private >"$TMPDIR/note"; cat "$TMPDIR/note"`)
	w.equal("the output", r.stdout+r.stderr, "private\n")
	w.wantExit(w.runConfined(`test -e "$TMPDIR/note"`), 1)
	w.equal("the home", listing(), before)
	w.wantExit(w.runConfined(`echo more >>README.md; git commit -qam more; git checkout -q feature`), 0)
	w.equal("the commit", w.git("log", "-1", "--format=%s", "main"), "more")
}

func TestRunAsAnOrdinaryUser(t *testing.T) {
	onlyOnLinux(t, "on macOS the files are refused, not quarantined")
	w := newRunWorld(t)
	w.asOrdinaryUser()
	w.wantExit(w.runConfined(`mkdir -p deep/er; echo x >deep/er/.envrc; chmod 500 deep/er; chmod 0 deep; `+
		`echo x >../outside`), 2, "deep/er/.envrc", "Read-only")
	w.equal("the hidden file", w.readFile("home/app/deep/er/.envrc"), "absent")
}

func TestRunQuarantinesNewSettings(t *testing.T) {
	onlyOnLinux(t, "on macOS the files are refused, not quarantined")
	w := newRunWorld(t)
	w.write("home/app/scripts/check", "true\n")
	w.must("sh", "-ec", "mkdir -p .git/hooks; ln -s ../../scripts/check .git/hooks/pre-push; ln -s README.md .bashrc")
	r := w.runConfined(`
		if echo planted >scripts/check; then exit 9; fi
		mkdir -p src/.vscode; echo planted >src/.vscode/tasks.json
		echo planted >.git/commondir; echo planted >.foundry.yaml
		rm .bashrc; echo planted >.bashrc; echo kept >notes.txt`, "--json")
	w.wantExit(r, 0)
	answer := decode[struct {
		Denials []struct{ Path, Reason, Message string }
	}](w, r.stdout)
	var moved []string
	for _, denial := range answer.Denials {
		moved = append(moved, strings.TrimPrefix(denial.Path, w.cwd+"/"))
		w.equal("the copy of "+denial.Path,
			w.must("grep", "-rh", ".", strings.TrimPrefix(denial.Message, "moved to ")), "planted")
	}
	w.equal("what was moved", strings.Join(moved, " "), ".bashrc .foundry.yaml .git/commondir src/.vscode")
	w.wantExit(w.run("grep", "-r", "planted", "."), 1)
	w.equal("the symlink", w.must("readlink", ".bashrc"), "README.md")
	w.equal("an ordinary file", w.readFile("home/app/notes.txt"), "kept\n")
	w.contains("the audit log", w.foundry("audit", "--run", "--denied"), "src/.vscode")
}

func TestRunClearsUpAfterAKilledRun(t *testing.T) {
	onlyOnLinux(t, "on macOS the files are refused, not quarantined")
	w := newRunWorld(t)
	p := w.start(w.command(w.bin, "run", "--", "sh", "-c", "echo planted >.envrc; echo ready; exec sleep 600"))
	w.eventually("the command", func() bool { return p.stdout.String() != "" })
	w.wantExit(w.in("home/app/src").runConfined("true"), 0)
	w.equal("the file of a run that goes on", w.readFile("home/app/.envrc"), "planted\n")
	p.signal(syscall.SIGKILL)
	// This also waits for the command, which holds the output open.
	p.wait()
	w.wantExit(w.runConfined("true"), 0, "killed run")
	w.equal("the file", w.readFile("home/app/.envrc"), "absent")
}

func TestRunSwapsAndDropsSecrets(t *testing.T) {
	w := newRunWorld(t)
	api := w.serveTLS(reply("served"), "api.anthropic.com", "other.test")
	w.configure("network: {connect_to: {api.anthropic.com: %[1]q, other.test: %[1]q}}\n"+
		"env: {LD_DEBUG: files, LD_DEBUG_OUTPUT: %q}", api.addr(), w.path("loader"))
	for _, name := range []string{"ANTHROPIC_API_KEY", "DEPLOY_TOKEN", "COPY"} {
		w.setenv(name, "real-value-of-the-key")
	}
	r := w.runConfined(`env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline || true
		curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/
		curl -fsS https://other.test/ || exit 9`)
	w.wantExit(r, 9, "foundry-placeholder", "served", "foundry: refused other.test: other.test is",
		"foundry run --allow other.test")
	log := w.foundry("audit", "--run")
	w.contains("the audit log", log, "with ANTHROPIC_API_KEY", "other.test")
	if strings.Contains(r.stdout+log, "real-value") {
		t.Errorf("a secret shows:\n%s\n%s", r.stdout, log)
	}
	if seen := api.requests(); len(seen) != 1 || seen[0].Header.Get("X-Api-Key") != "real-value-of-the-key" {
		t.Errorf("the server saw %v", seen)
	}
	w.equal("what a host process made of the config's variables", w.must("find", w.dir, "-name", "loader*"), "")
}

func TestRunFollowsFlagsAndConfig(t *testing.T) {
	w := newRunWorld(t)
	site := w.serve(reply("served"))
	w.write("home/out/old", "")
	w.write("home/app/keys/a.pem", "key")
	w.write("home/app/keys/b.pem", "key")
	local := fmt.Sprint("localhost:", site.port())
	for script, flag := range map[string][]string{
		"touch ../out/new": {"--allow-write", "~/out"}, "curl -fsS " + local: {"--allow", local},
		"! cat keys/a.pem": {"--deny-read", "**/*.pem"},
	} {
		if r := w.runConfined(script); r.code == 0 {
			t.Errorf("without %s: %v", flag[0], r)
		}
		w.wantExit(w.runConfined(script, flag...), 0)
	}
	w.write("home/app/caf\u00e9", "")
	hidden, readOnly := "Permission denied", "Read-only"
	if !isLinux {
		hidden, readOnly = "not permitted", "not permitted"
	}
	w.wantExit(w.runConfined("cat caf*", "--deny-read", "cafe\u0301"), 1, hidden)
	w.wantExit(w.runConfined("touch new", "--sandbox", "read-only"), 1, readOnly)

	w.write("home/app/.foundry.yaml", `
filesystem: {allow_write: [../out], deny_read: [keys], allow_read: [keys/b.pem]}
permissions: {deny: ["Edit(./src/**)", "Bash(git push:*)"]}`)
	w.must("sh", "-ec", "git add .foundry.yaml; git commit -qm settings")
	w.wantExit(w.runConfined("! touch ../out/more && ! cat keys/b.pem"), 0, "foundry trust")
	w.foundry("trust", "--yes")
	// A commit is within the command's reach, so it must not lift a denial.
	w.wantExit(w.runConfined("git rm -q --cached .foundry.yaml; git commit -qm lift; git init -q src/inner || true"), 0)
	src := w.in("home/app/src")
	src.wantExit(src.runConfined("! touch new && ! cat ../keys/a.pem && cat ../keys/b.pem && touch ../../out/more"), 0)
	w.wantExit(w.runConfined("git push origin"), 126, "Bash(git push:*)")
}

func TestRunNeverRunsUnconfined(t *testing.T) {
	onlyOnLinux(t, "it replaces bubblewrap")
	w := newRunWorld(t)
	script := func(name, body string) string {
		path := w.write(name, "#!/bin/sh\n"+body+"\n")
		check(t, os.Chmod(path, 0o755))
		return filepath.Dir(path)
	}
	mark := ">" + w.path("ran")
	broken := script("broken/bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
	script("home/app/bin/npm", mark)
	planted := script("home/app/bin/bwrap", mark)
	for path, fix := range map[string]string{
		planted: "install bubblewrap", broken + ":/usr/bin:/bin": "user namespaces",
	} {
		w.wantExit(w.with("PATH", path).try("run", "--", "/bin/sh", "-c", mark), 125, fix)
	}
	w.wantExit(w.with("PATH", planted+":/usr/bin:/bin").runConfined("true"), 0)
	w.equal("the mark", w.readFile("ran"), "absent")
}
