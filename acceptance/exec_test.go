//go:build acceptance

package acceptance

import (
	"bytes"
	"math/rand/v2"
	"syscall"
	"testing"
)

func TestExecCarriesStreamsAndExitCodes(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))

	data := make([]byte, 4<<20)
	_, err := rand.NewChaCha8([32]byte{1}).Read(data)
	check(t, err)
	cat := w.command(w.bin, "exec", box.Name, "--", "sh", "-c", "cat; echo aside >&2; exit 7")
	cat.Stdin = bytes.NewReader(data)
	if r := w.start(cat).wait(); r.stdout != string(data) || r.stderr != "aside\n" || r.code != 7 {
		t.Errorf("got %d of %d bytes back, stderr %q and exit code %d", len(r.stdout), len(data), r.stderr, r.code)
	}

	w.equal("arguments", w.foundry("exec", box.Name, "--", "printf", "[%s]", "--json", "--", "-h", "", "a b", "$HOME"),
		"[--json][--][-h][][a b][$HOME]")
	if r := w.try("exec", box.Name, "--", "no-such-program"); r.code != 127 || r.stdout != "" {
		t.Errorf("want exit code 127 and the complaint on stderr: %s", r)
	}

	// Input that never ends must not keep foundry once the command is done.
	idle := w.command(w.bin, "exec", box.Name, "--", "true")
	_, err = idle.StdinPipe()
	check(t, err)
	if r := w.start(idle).wait(); r.code != 0 {
		t.Error(r)
	}
}

func TestExecPassesSignalsOn(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	for _, c := range []struct {
		signal syscall.Signal
		script string
		code   int
	}{
		{syscall.SIGINT, "trap 'exit 41' INT; echo ready; sleep 600 & wait", 41},
		{syscall.SIGTERM, "trap 'exit 42' TERM; echo ready; sleep 600 & wait", 42},
		{syscall.SIGHUP, "trap 'exit 43' HUP; echo ready; sleep 600 & wait", 43},
		{syscall.SIGTERM, "echo ready; exec sleep 600", 143},
	} {
		p := w.start(w.command(w.bin, "exec", box.Name, "--", "sh", "-c", c.script))
		w.eventually("the command", func() bool { return p.stdout.String() == "ready\n" })
		p.signal(c.signal)
		if r := p.wait(); r.code != c.code {
			t.Errorf("after %v, want exit code %d: %s", c.signal, c.code, r)
		}
	}
}

func TestExecOnATerminal(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	term := w.terminal("exec", box.Name, "--", "sh", "-c", "stty size; read -r word; echo got-$word")
	term.expect("30 100")
	term.finish("this\r")
	term.expect("got-this")
}
