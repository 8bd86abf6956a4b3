package job

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killGrace is how long a supervisor gets to end the command before it is killed itself.
	killGrace = 10 * time.Second
	// maxReports bounds what a supervisor can make foundry read.
	maxReports = 1 << 20
	// startsFaster spares the supervisor a garbage collection while it starts.
	startsFaster = "GOGC=400"
)

// Wrapper is the program that confines the supervisor.
type Wrapper struct {
	// Args end with the foundry binary and the supervisor's arguments.
	Args []string
	// Extra is what it reads from ExtraDescriptor.
	Extra []byte
	// Relay says that the supervisor is the relay too.
	Relay bool
	// Attributes are the wrapper's, but for its process group.
	Attributes syscall.SysProcAttr
}

// Streams are a command's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// SetupError says that the supervisor never reported, with what its wrapper said.
type SetupError struct{ Said string }

func (e *SetupError) Error() string { return e.Said }

// StartError says that the confinement stood, but the program could not be run.
type StartError struct{ Cause syscall.Errno }

func (e *StartError) Error() string { return e.Cause.Error() }

// Job is a supervisor that waits for its command.
type Job struct {
	// Relay leads to the supervisor's relay, if it has one. Its user closes it.
	Relay io.ReadWriteCloser

	cmd           *exec.Cmd
	control       *os.File
	descriptors   descriptors
	wrapperStderr bytes.Buffer
	foreground    foregroundState
}

// Start starts the wrapper in dir, with nothing of the environment. End must follow.
func Start(wrapper Wrapper, dir string, streams Streams) (*Job, error) {
	j := &Job{cmd: exec.Command(wrapper.Args[0], wrapper.Args[1:]...)}
	p := &j.descriptors
	var control, relay *os.File
	j.control, control = p.socket()
	if wrapper.Relay {
		j.Relay, relay = p.socket()
	}
	in, out := p.input(streams.In), p.output(streams.Out)
	j.cmd.Dir, j.cmd.Env = dir, []string{startsFaster}
	j.cmd.Stdin, j.cmd.Stdout, j.cmd.Stderr = in, out, &j.wrapperStderr
	j.cmd.ExtraFiles = []*os.File{control, p.output(streams.Err), relay, p.input(bytes.NewReader(wrapper.Extra))}
	// The terminal's signals are for the command, and would end the wrapper.
	wrapper.Attributes.Setpgid = true
	j.cmd.SysProcAttr = &wrapper.Attributes
	j.foreground.wanted = isTerminal(in) && isTerminal(out) && unix.Getpgrp() == os.Getpid()
	if p.err == nil {
		p.err = j.cmd.Start()
	}
	if err := errors.Join(p.err, p.closeChildEnds()); err != nil {
		return nil, errors.Join(err, j.control.Close())
	}
	return j, nil
}

// Run runs the command, passes signals on to it, and returns its exit code.
func (j *Job) Run(ctx context.Context, args, env []string, signals <-chan os.Signal) (int, error) {
	own := make(chan os.Signal, 8)
	signal.Notify(own, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT)
	defer signal.Stop(own)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reports := j.listen(ctx)
	j.send(request{Args: convert[[]byte](args), Env: convert[[]byte](env), Foreground: j.foreground.take()})
	for {
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case received := <-signals:
			j.forward(received)
		case received := <-own:
			j.forward(received)
		case r, ok := <-reports:
			switch {
			case !ok:
				return 0, errors.New("the confinement ended before its command did")
			case r.Exit != nil:
				return *r.Exit, nil
			case r.StartErrno != 0:
				return 0, &StartError{r.StartErrno}
			}
			resume, err := j.foreground.stopped(r.Stopped)
			if err != nil {
				return 0, fmt.Errorf("follow the command's stop: %w", err)
			}
			if resume {
				j.forward(unix.SIGCONT)
			}
		}
	}
}

func (j *Job) listen(ctx context.Context) <-chan report {
	reports := make(chan report)
	go func() {
		defer close(reports)
		for decoder := json.NewDecoder(io.LimitReader(j.control, maxReports)); ; {
			var next report
			if decoder.Decode(&next) != nil {
				return
			}
			select {
			case reports <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return reports
}

func (j *Job) forward(received os.Signal) {
	if number, ok := received.(syscall.Signal); ok {
		j.send(request{Signal: number, Foreground: number == unix.SIGCONT && j.foreground.take()})
	}
}

// send drops its error, as the end of the reports tells of a supervisor that has gone.
func (j *Job) send(next request) { _ = json.NewEncoder(j.control).Encode(next) }

// End ends what still runs, waits until it has, and takes the terminal back.
// If the wrapper failed, the error is a SetupError.
func (j *Job) End() error {
	closeErr := j.control.Close()
	overdue := time.AfterFunc(killGrace, func() { _ = j.cmd.Process.Kill() })
	err := j.cmd.Wait()
	overdue.Stop()
	j.descriptors.drain()
	if err != nil {
		err = &SetupError{Said: strings.TrimSpace(j.wrapperStderr.String() + " (" + err.Error() + ")")}
	}
	return errors.Join(err, closeErr, j.foreground.leave())
}
