//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestRunPassesStreamsSignalsAndCodes(t *testing.T) {
	w := newRunWorld(t)
	cmd := w.command(w.bin, "run", "sh", "-c", `cat; printf %s "$0" >&2; exit 7`, "a b\xff")
	cmd.Stdin = strings.NewReader("in\x00put")
	r := w.start(cmd).wait()
	w.equal("the result", fmt.Sprint(r.code, "|", r.stdout, "|", r.stderr), "7|in\x00put|a b\xff")
	w.wantExit(w.try("run", "--", "no-such-program"), 127)
	w.wantExit(w.try("run", "--", "./README.md"), 126)
	w.wantExit(w.try("run"), 2)
	w.wantExit(w.runConfined("setsid sleep 600 & sleep 600", "--timeout", "1s"), 124)
	// The shell that called foundry shares its process group, and must not be hit.
	w.equal("the caller", w.must("sh", "-c", `foundry run -- sh -c 'kill -KILL 0'; echo $?`), "137")
	w.equal("a pipe of the shell's", w.must("bash", "-c", `foundry run -- cat <(echo piped)`), "piped")
	w.wantExit(w.run("bash", "-c", `foundry run -- touch /dev/fd/20/escaped 20<..`), 1)

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		script := fmt.Sprintf(`trap "exit %d" %[1]d; sleep 600 & echo ready; wait`, signal)
		p := w.start(w.command(w.bin, "run", "--", "sh", "-c", script))
		w.eventually("the command", func() bool { return p.stdout.String() != "" })
		p.signal(signal)
		w.wantExit(p.wait(), int(signal))
	}
}

func TestRunOnATerminal(t *testing.T) {
	w := newRunWorld(t)
	shell := *w
	shell.bin = "bash"
	term := shell.terminal("--norc", "-i")
	const script = `sh -c 'echo size $(stty size </dev/tty); while read -r line </dev/tty; do echo "got $line"; done'`

	term.send("foundry run -- " + script + "\n")
	term.expect("size 30 100")
	term.send("\x1a")
	term.expect("Stopped")
	term.send("echo shell $((1+1)); fg\n")
	term.expect("shell 2")
	term.send("one\n")
	term.expect("got one")
	term.send(keyInterrupt)
	// The command's own read could still take what is typed before the prompt is back.
	term.expect("^C")
	term.expect("bash-")
	term.send("echo code $?\n")
	term.expect("code 130")

	// In a pipeline it gets the terminal when it reads, and gives it back.
	term.send("(foundry run -- " + script + " | cat; read -r last; echo \"last $last\")\n")
	term.expect("size 30 100")
	term.send("two\n")
	term.expect("got two")
	term.send("\x04three\n")
	term.expect("last three")

	term.send(`foundry run -- python3 -c 'import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b"#")'` + "\n")
	term.expect("Operation not permitted")
	term.finish("exit 0\n")
}
