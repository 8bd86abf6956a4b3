package run

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/fault"
	"foundry/internal/proctree"
)

// pipeGrace is how long output is waited for after a command has ended and left a child behind.
const pipeGrace = 2 * time.Second

// OnHost is an attempt at FullAccess: a plain process in dir, with foundry's environment and the attempt's.
func OnHost(ctx context.Context, attempt Attempt, dir string) (Result, error) {
	program := attempt.Args[0]
	if !strings.Contains(program, "/") {
		// Not left to sh, which would find a program in dir if the PATH has a relative entry.
		var err error
		if program, err = exec.LookPath(program); err != nil {
			return Result{}, fault.New(CodeNoProgram, "this machine has no program %q", attempt.Args[0])
		}
	}
	mark := proctree.NewMark()
	args := append([]string{"-c", mark.ShellLine() + `exec "$@"`, "foundry", program}, attempt.Args[1:]...)
	process := exec.Command("/bin/sh", args...)
	process.Dir, process.WaitDelay = dir, pipeGrace
	process.Env = append(process.Environ(), attempt.Env...)
	process.Stdin, process.Stdout, process.Stderr = attempt.Stdin, attempt.Stdout, attempt.Stderr
	if err := process.Start(); err != nil {
		return Result{}, err
	}
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	for {
		select {
		case received := <-attempt.Signals:
			if err := signalOnHost(process.Process, received); err != nil {
				return Result{}, err
			}
		case <-ctx.Done():
			err := killOnHost(ctx, mark, process.Process.Pid)
			if err == nil {
				<-ended
			}
			return Result{}, errors.Join(context.Cause(ctx), err)
		case err := <-ended:
			_, exited := errors.AsType[*exec.ExitError](err)
			if err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
				return Result{}, err
			}
			return Result{ExitCode: proctree.ExitCode(process.ProcessState.Sys().(syscall.WaitStatus))}, nil
		}
	}
}

func killOnHost(ctx context.Context, mark proctree.Mark, pid int) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	return mark.Kill(ctx, pid)
}

// signalOnHost passes on a signal, unless it is a key's, which the terminal has sent to the command too.
func signalOnHost(process *os.Process, received os.Signal) error {
	if received == syscall.SIGINT || received == syscall.SIGQUIT {
		if group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP); err == nil && group == syscall.Getpgrp() {
			return nil
		}
	}
	err := process.Signal(received)
	return fault.OnlyIf(!errors.Is(err, os.ErrProcessDone), err)
}
