package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/proctree"
)

// runSession runs the command in commandFile, whose arguments are parted by NULs, and keeps its output and exit code
// in home. In tmux it then leaves a shell where the command ran.
func runSession(commandFile, home string) error {
	args, stdin, resumed, err := readSession(commandFile)
	if err != nil {
		return err
	}
	logFile, exitFile := filepath.Join(home, SessionLog), filepath.Join(home, SessionExit)
	if err := errors.Join(os.MkdirAll(filepath.Dir(logFile), 0o777), os.RemoveAll(exitFile)); err != nil {
		return err
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err == nil && !resumed {
		err = log.Truncate(0)
	}
	if err != nil {
		return err
	}
	if logSizes(os.Stdin, log); resumed {
		if _, err := fmt.Fprintf(log, "[%s%s]\r\n", args[0], SessionResumed); err != nil {
			return err
		}
	}
	record := func(code int, stdout *os.File) error {
		err := errors.Join(
			os.WriteFile(exitFile+".new", fmt.Appendln(nil, code), 0o666), os.Rename(exitFile+".new", exitFile))
		_, unlogged := fmt.Fprintf(stdout, "\n[%s%s%d]\n", args[0], SessionEnded, code)
		return errors.Join(err, unlogged, log.Close())
	}
	if os.Getenv("TMUX") == "" {
		return record(runInForeground(args, stdin, log, log), log)
	}
	// Ctrl-C is for the command. A signal that is caught, unlike one that is ignored, is not passed down.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	noteHangUp(exitFile)
	// If any of this fails, the pane shows why.
	pane, isAgent := os.Getenv("TMUX_PANE"), slices.Contains(Agents, filepath.Base(args[0]))
	begin := []string{"pipe-pane", "-t", pane, "cat >>" + logFile}
	if isAgent {
		begin = append(begin, ";", "set", "-p", "-t", pane, AgentPaneOption, AgentPaneOpen)
	}
	runTmux(begin...)
	code := runInForeground(args, stdin, os.Stdout, os.Stderr)
	var unsafe error
	if isAgent {
		unsafe = discardInput(pane)
	}
	if err := record(code, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "foundry:", err)
	}
	if runTmux("pipe-pane", "-t", pane); unsafe != nil {
		return unsafe
	}
	name := cmp.Or(os.Getenv("SHELL"), "sh")
	shell, err := proctree.LookPath(name, os.Getenv("PATH"), ".")
	if err != nil {
		return err
	}
	return syscall.Exec(shell, []string{name}, os.Environ())
}

// readSession returns the command to run, which is the one that resumes the first if there is such a one.
func readSession(commandFile string) (args []string, stdin *os.File, resumed bool, err error) {
	text, err := os.ReadFile(commandFile + ResumeSuffix)
	if resumed = err == nil; errors.Is(err, fs.ErrNotExist) {
		text, err = os.ReadFile(commandFile)
	}
	if err != nil {
		return nil, nil, false, err
	}
	if stdin, err = os.Open(commandFile + InputSuffix); errors.Is(err, fs.ErrNotExist) {
		stdin, err = os.Stdin, nil
	}
	return strings.Split(string(text), "\x00"), stdin, resumed, err
}

func runTmux(args ...string) int {
	return runInForeground(append([]string{"tmux"}, args...), os.Stdin, os.Stdout, os.Stderr)
}

// runInForeground returns an exit code as a shell would.
func runInForeground(args []string, stdin, stdout, stderr *os.File) int {
	var status syscall.WaitStatus
	streams := []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()}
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
