package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"foundry/internal/proctree"
)

// runSession runs the command in commandFile, whose arguments are parted by NULs, and keeps its output and exit code
// in home. In tmux it then leaves a shell where the command ran.
func runSession(commandFile, home string) error {
	text, err := os.ReadFile(commandFile)
	if err != nil {
		return err
	}
	args := strings.Split(string(text), "\x00")
	logFile, exitFile := filepath.Join(home, SessionLog), filepath.Join(home, SessionExit)
	if err := errors.Join(os.MkdirAll(filepath.Dir(logFile), 0o777), os.RemoveAll(exitFile)); err != nil {
		return err
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	record := func(stdout, stderr *os.File) error {
		code := runInForeground(args, stdout, stderr)
		err := errors.Join(
			os.WriteFile(exitFile+".new", fmt.Appendln(nil, code), 0o666), os.Rename(exitFile+".new", exitFile))
		_, unlogged := fmt.Fprintf(stdout, "\n[%s%s%d]\n", args[0], SessionEnded, code)
		return errors.Join(err, unlogged, log.Close())
	}
	if os.Getenv("TMUX") == "" {
		return record(log, log)
	}
	// Ctrl-C is for the command. A signal that is caught, unlike one that is ignored, is not passed down.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	// If any of this fails, the pane shows why.
	pipePane := []string{"tmux", "pipe-pane", "-t", os.Getenv("TMUX_PANE")}
	runInForeground(append(pipePane, "cat >>"+logFile), os.Stdout, os.Stderr)
	if err := record(os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "foundry:", err)
	}
	runInForeground(pipePane, os.Stdout, os.Stderr)
	name := cmp.Or(os.Getenv("SHELL"), "sh")
	shell, err := proctree.LookPath(name, os.Getenv("PATH"), ".")
	if err != nil {
		return err
	}
	return syscall.Exec(shell, []string{name}, os.Environ())
}

// runInForeground returns an exit code as a shell would.
func runInForeground(args []string, stdout, stderr *os.File) int {
	var status syscall.WaitStatus
	streams := []uintptr{0, stdout.Fd(), stderr.Fd()}
	pid, err := proctree.Start(args, &syscall.ProcAttr{Env: os.Environ(), Files: streams})
	if err == nil {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			_, err = syscall.Wait4(pid, &status, 0, nil)
		}
	}
	switch {
	case err == nil:
		return proctree.ExitCode(status)
	case errors.Is(err, syscall.ENOENT):
		fmt.Fprintf(stderr, "foundry: %s: not found\n", args[0])
		return 127
	}
	fmt.Fprintf(stderr, "foundry: %s: %v\n", args[0], err)
	return 126
}
