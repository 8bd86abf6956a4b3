package guest

import (
	"bufio"
	"fmt"
	"os/exec"
	"syscall"
	"testing"
)

func TestAShellDoesNotNoticeAPause(t *testing.T) {
	// With job control, bash goes on to the last command as soon as it sees cat stop.
	shell := exec.Command("bash", "-c", `set -m; sh -c 'echo $$; exec cat'; echo "ended with $?"`)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := shell.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := shell.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	lines, job := bufio.NewReader(stdout), 0
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := fmt.Fscanln(lines, &job); err != nil {
		t.Fatal(err)
	}
	ours := func(pid int) bool { return pid == job || pid == shell.Process.Pid }
	for range 3 {
		if err := pauseAll(ours); err != nil {
			t.Error(err)
		}
		if all, err := readFamily(ours); err != nil || !all[job].still || !all[shell.Process.Pid].still {
			t.Errorf("after a pause there are %v, %v", all, err)
		}
		if err := resumeAll(ours); err != nil {
			t.Error(err)
		}
	}
	if err := stdin.Close(); err != nil {
		t.Error(err)
	}
	if said, _ := lines.ReadString('\n'); said != "ended with 0\n" {
		t.Errorf("the shell says %q", said)
	}
	if err := shell.Wait(); err != nil {
		t.Error(err)
	}
}
