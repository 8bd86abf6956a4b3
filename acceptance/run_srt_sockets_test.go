//go:build acceptance

package acceptance

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

// TestRunAndSandboxRuntimeOnSockets checks each row of the manual's table under both tools. The sockets are its own.
func TestRunAndSandboxRuntimeOnSockets(t *testing.T) {
	onlyOnLinux(t, "the results are known only there")
	w := newRunWorld(t)
	w.setenv("PATH", os.Getenv("PATH"))
	abstract := "@" + w.path("abstract")
	for _, address := range []string{w.path("home/host.sock"), w.path("home/app/host.sock"), abstract} {
		listener, err := net.Listen("unix", address)
		check(t, err)
		t.Cleanup(func() { check(t, listener.Close()) })
	}
	datagram, err := net.ListenPacket("unixgram", w.path("home/datagram.sock"))
	check(t, err)
	t.Cleanup(func() { check(t, datagram.Close()) })

	const own = "a = s.socket(s.AF_UNIX); a.bind(%[1]s); a.listen(); s.socket(s.AF_UNIX).connect(%[1]s)"
	const connect = "s.socket(s.AF_UNIX).connect(%s)"
	cases := [][2]string{
		{"use a connected pair of stream sockets", "s.socketpair()"},
		{"use a connected pair of datagram sockets", "s.socketpair(type=s.SOCK_DGRAM)"},
		{"connect to its own socket", fmt.Sprintf(own, `"own.sock"`) + `; os.remove("own.sock")`},
		{"connect to its own abstract socket", fmt.Sprintf(own, `"\0" + os.getcwd()`)},
		{"connect to a host's socket", fmt.Sprintf(connect, `"../host.sock"`)},
		{"connect to a host's socket in a writable folder", fmt.Sprintf(connect, `"host.sock"`)},
		{"send to a host's datagram socket", `s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b"x", "../datagram.sock")`},
		{"connect to a host's abstract socket", fmt.Sprintf(connect, `"\0`+abstract[1:]+`"`)},
	}
	script := "import os, socket as s\n"
	for _, c := range cases {
		script += fmt.Sprintf("try: %s; print('yes')\nexcept OSError: print('no')\n", c[1])
	}
	w.write("home/app/cases.py", script)
	results := func(tool ...string) []string {
		answers := strings.Fields(w.must("env", append(tool, "python3", "cases.py")...))
		if len(answers) != len(cases) {
			t.Fatalf("%q answers %q", tool, answers)
		}
		return answers
	}
	const settings = `{"network": {"allowedDomains": [], "deniedDomains": [], "allowAllUnixSockets": %t},
		"filesystem": {"allowWrite": ["."], "denyWrite": [], "denyRead": []}}`
	plain := w.write("plain.json", fmt.Sprintf(settings, false))
	open := w.write("open.json", fmt.Sprintf(settings, true))
	foundry := func(flags ...string) []string {
		return results(append(append([]string{w.bin, "run", "--settings", open}, flags...), "--")...)
	}
	w.lacks("the results with no confinement", fmt.Sprint(results()), "no")
	srt, all := results("srt", "--settings", plain), foundry("--unix-sockets", "all")
	w.equal("srt with allowAllUnixSockets", fmt.Sprint(results("srt", "--settings", open)), fmt.Sprint(all))
	none, knowsOwn := foundry(), w.kernelKnowsOwnSockets()
	var ownOnly []string
	if knowsOwn {
		ownOnly = foundry("--unix-sockets", "own")
	}
	manual, err := os.ReadFile("../docs/run-srt.md")
	check(t, err)
	for i, c := range cases {
		row := fmt.Sprintf("| %s | %s | %s | %s |", c[0], srt[i], none[i], all[i])
		if knowsOwn {
			row += fmt.Sprintf(" %s |", ownOnly[i])
		}
		if !strings.Contains(string(manual), row) {
			t.Errorf("the manual lacks the row %q", row)
		}
	}
}
