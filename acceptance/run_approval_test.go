//go:build acceptance

package acceptance

import (
	"strings"
	"syscall"
	"testing"
)

func TestRunRetriesWithOneMorePath(t *testing.T) {
	onlyOnLinux(t, "it expects the errors of Linux's shell")
	w := newRunWorld(t)
	w.write("home/note", "")
	term := w.terminal("run", "--approval", "on-failure", "--", "sh", "-ec", "echo kept >~/note; ! touch ~/other")
	term.expect("Allow?")
	term.finish("always\n")
	w.equal("the allowed file", w.readFile("home/note"), "kept\n")
	w.equal("its neighbour", w.readFile("home/other"), "absent")
	w.wantExit(w.runConfined("echo again >~/note"), 0)

	// A question would end in 126 here, since nobody is there to answer.
	w.wantExit(w.runConfined("echo x >~/missing", "--approval", "on-failure"), 2, "suspected denial")
	w.write("home/present", "")
	w.wantExit(w.runConfined("echo x >~/present", "--approval", "on-failure"), 126, "nobody")
}

func TestRunAsksBeforeItRunsUnconfined(t *testing.T) {
	w := newRunWorld(t)
	w.wantExit(w.runConfined("echo ran >~/mark", "--sandbox", "danger-full-access"), 126, "approval")
	w.equal("the mark", w.readFile("home/mark"), "absent")
	term := w.terminal("run", "--sandbox", "danger-full-access", "--approval", "on-request", "-e", "WORD=ran", "--",
		"sh", "-c", "echo $WORD >~/mark")
	term.expect("UNCONFINED")
	term.expect("WORD=ran")
	term.finish("once\n")
	w.equal("the mark", w.readFile("home/mark"), "ran\n")
}

func TestAnAnswerUnderRunHoldsInItsFolderOnly(t *testing.T) {
	w := newRunWorld(t)
	other := w.in(w.repo("home/other"))
	for _, place := range []*world{w, other} {
		place.must("sh", "-ec", "echo true >deploy.sh; chmod +x deploy.sh")
	}
	deploy := []string{"run", "--approval", "untrusted", "--", "./deploy.sh"}
	term := w.terminal(deploy...)
	term.expect("Allow? [o]nce, for this [s]andbox, [a]lways")
	term.finish("always\n")
	w.wantExit(w.try(deploy...), 0)
	other.wantExit(other.try(deploy...), 126, "nobody")
	policyCheck := []string{"policy", "check", "--approval", "untrusted", "--", "./deploy.sh"}
	w.contains("the verdict here", w.foundry(policyCheck...), "allow:")
	w.contains("the verdict there", other.foundry(policyCheck...), "prompt:")
}

func TestASandboxIsPausedWhileItsScriptRunsOnTheHost(t *testing.T) {
	w := newWorld(t)
	box := w.with("FOUNDRY_ROOT", "read-only").create(w.repo("app"))
	got := w.execJSON(box.Name, "touch /etc/x", "--approval", "on-failure")
	if got.ExitCode != 1 || len(got.Denials) != 1 {
		t.Errorf("want the command's own failure, and no question: %+v", got)
	}

	w.sh(box.Name, `git config filter.swap.clean 'cat; echo filtered; touch /workspace/swapped || :'
		echo 'deploy.sh filter=swap' >.gitattributes; echo true >deploy.sh`)

	watcher := w.terminal("approvals", "--watch")
	watcher.expect("Watching")
	printState := w.engine().stateCommand(box.Container)
	cmd := w.command(w.bin, "exec", box.Name, "--sandbox", "danger-full-access", "--approval", "on-request",
		"-e", "A=b", "--", "sh")
	cmd.Stdin = strings.NewReader(printState)
	asking := w.start(cmd)
	for _, text := range []string{"UNCONFINED", "A=b", printState, "Allow?"} {
		watcher.expect(text)
	}
	w.equal("the state during the question", w.engine().state(box.Container), "paused")
	w.must("rm", "-f", box.Worktree+"/swapped")
	w.contains("the diff", w.foundry("diff", box.Name), "+filtered")
	w.must("test", "!", "-e", box.Worktree+"/swapped")
	watcher.send("o\r")
	w.equal("the state during the command", asking.wait().stdout, "paused\n")
	w.equal("the state afterwards", w.engine().state(box.Container), "running")

	killed := w.start(w.command(w.bin, "exec", box.Name, "--escalate", "--approval", "on-request", "--", "true"))
	watcher.expect("UNCONFINED")
	killed.signal(syscall.SIGKILL)
	killed.wait()
	w.equal("the next command after a kill", w.sh(box.Name, "echo awake"), "awake")
}
