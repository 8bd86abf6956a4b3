package job

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// drainTime bounds the wait for output that a surviving process holds open, as one can on macOS.
const drainTime = 2 * time.Second

// descriptors turns streams into descriptors. A file is handed over as it is.
type descriptors struct {
	// childEnds are the ends that the child gets.
	childEnds []*os.File
	outputs   []*os.File
	copying   sync.WaitGroup
	err       error
}

func (p *descriptors) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	p.err = errors.Join(p.err, err)
	return r, w
}

func (p *descriptors) input(from io.Reader) *os.File {
	if file, ok := from.(*os.File); ok {
		return file
	}
	r, w := p.pipe()
	p.childEnds = append(p.childEnds, r)
	go func() {
		// A command need not read all of its input.
		if from != nil {
			_, _ = io.Copy(w, from)
		}
		_ = w.Close()
	}()
	return r
}

func (p *descriptors) output(to io.Writer) *os.File {
	if file, ok := to.(*os.File); ok {
		return file
	}
	r, w := p.pipe()
	p.childEnds, p.outputs = append(p.childEnds, w), append(p.outputs, r)
	p.copying.Go(func() {
		// The command learns of a writer's failure as it would without foundry, by a broken pipe.
		_, _ = io.Copy(to, r)
		_ = r.Close()
	})
	return w
}

// socket returns foundry's end and the child's.
func (p *descriptors) socket() (ours, theirs *os.File) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		p.err = errors.Join(p.err, err)
		return nil, nil
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	// Closing it then ends a Read.
	p.err = errors.Join(p.err, syscall.SetNonblock(pair[0], true))
	ours, theirs = os.NewFile(uintptr(pair[0]), "supervisor"), os.NewFile(uintptr(pair[1]), "foundry")
	p.childEnds = append(p.childEnds, theirs)
	return ours, theirs
}

func (p *descriptors) closeChildEnds() (err error) {
	for _, file := range p.childEnds {
		err = errors.Join(err, file.Close())
	}
	return err
}

func (p *descriptors) drain() {
	if leavesSurvivors {
		for _, output := range p.outputs {
			// This fails if the copy has ended already.
			_ = output.SetReadDeadline(time.Now().Add(drainTime))
		}
	}
	p.copying.Wait()
}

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
