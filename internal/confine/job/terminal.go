package job

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

func onTerminal(use func(descriptor int) error) error {
	descriptor, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(descriptor), unix.Close(descriptor))
}

func setForeground(group int) error {
	return onTerminal(func(descriptor int) error {
		return withoutTTOU(func() error { return unix.IoctlSetPointerInt(descriptor, unix.TIOCSPGRP, group) })
	})
}

// foregroundGroup returns the process group that has the terminal, or 0 if there is no terminal.
func foregroundGroup() (group int) {
	if onTerminal(func(descriptor int) (err error) {
		group, err = unix.IoctlGetInt(descriptor, unix.TIOCGPGRP)
		return err
	}) != nil {
		return 0
	}
	return group
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// foregroundState decides when the command has the terminal. If foundry is a job of its
// own, the command has it from the start. In a script or a pipeline the others
// keep it, with their Ctrl-C, until the command needs it.
type foregroundState struct {
	// wanted says that the command should have it whenever foundry could, and held that it has.
	wanted, held bool
}

// take reports whether the command is to be given the terminal now.
func (s *foregroundState) take() bool {
	taken := s.wanted && foregroundGroup() == unix.Getpgrp()
	s.held = s.held || taken
	return taken
}

// leave takes the terminal back, if there still is one.
func (s *foregroundState) leave() error {
	held := s.held
	if s.held = false; !held || foregroundGroup() == 0 {
		return nil
	}
	return setForeground(unix.Getpgrp())
}

// stopped answers a stop of the command, and reports whether it is to go on at
// once. If not, foundry stops too, so that the shell sees its job stop.
func (s *foregroundState) stopped(cause unix.Signal) (resume bool, err error) {
	if cause == unix.SIGTTIN || cause == unix.SIGTTOU {
		if s.wanted = true; foregroundGroup() == unix.Getpgrp() {
			return true, nil
		}
	}
	// With no terminal, or in the group that leads the session, no shell would continue foundry.
	if session, err := unix.Getsid(0); err != nil || foregroundGroup() == 0 || session == unix.Getpgrp() {
		return cause == unix.SIGTSTP, err
	}
	return false, errors.Join(s.leave(), unix.Kill(os.Getpid(), unix.SIGSTOP))
}
