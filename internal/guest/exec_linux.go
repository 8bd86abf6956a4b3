package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
	"foundry/network/relay"
)

// process is a command whose client has yet to learn how it ended.
type process struct {
	pid       int
	link      *link
	termFirst bool
	// resumeWindow is how long its client may stay away.
	resumeWindow time.Duration
	// ifLost, if set, ends the command once its client is gone for good.
	ifLost *killRequest
	// hangUp, if set, are the streams to close instead of killing it.
	hangUp []*os.File
	// unattended is its mark, if it has that option.
	unattended *proctree.Mark
	// stopped is set once the container is being stopped.
	stopped atomic.Bool
	// terminal is the guest's side of the command's terminal, if it has one.
	terminal *os.File
	// exited is closed once the process is gone, after which its pid may be another's.
	exited chan struct{}
}

func (s *server) exec(conn io.ReadWriteCloser, in execRequest) error {
	program, err := s.prepare(in)
	if err != nil {
		return err
	}
	streams, err := openStreams(in)
	if err != nil {
		return err
	}
	p := &process{link: newLink(), termFirst: in.Options.TermFirst, terminal: streams.terminal}
	p.resumeWindow = max(s.resumeWindow, in.Options.ResumeWithin)
	if p.exited = make(chan struct{}); in.Options.EndsWithClient {
		p.ifLost = &killRequest{in.ID, &program.mark}
	} else if in.Options.HangsUp {
		p.ifLost, p.hangUp = &killRequest{ID: in.ID}, []*os.File{streams.input, streams.stdout, streams.stderr}
	}
	if in.Options.Unattended {
		p.unattended = &program.mark
	}
	killsBefore, reaped := s.memoryKills(), make(chan syscall.WaitStatus, 1)
	s.mu.Lock()
	s.aroundFork(func() { p.pid, err = program.start(streams.theirs) })
	if err == nil {
		s.processes[in.ID], s.children[p.pid] = p, reaped
	}
	s.mu.Unlock()
	closeFiles(streams.theirs[:]...)
	if err != nil {
		closeFiles(streams.input, streams.stdout, streams.stderr)
		return err
	}
	if in.Options.Detached {
		reaped = make(chan syscall.WaitStatus, 1)
		reaped <- 0
	}
	sendReply(p.link, program.mark)
	s.busy.Go(func() {
		status := s.follow(p, streams, reaped)
		status.OutOfMemory = status.Code != 0 && s.memoryKills() > killsBefore
		status.Stopped = p.stopped.Load()
		sendReply(p.link, status)
		p.link.close(errors.Join(io.EOF, p.link.flush()))
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.processes, in.ID)
	})
	s.attach(p, conn)
	return nil
}

// sendReply drops its errors: these types always marshal, and a client that has left needs no reply.
func sendReply[Out proctree.Mark | ExitStatus](l *link, out Out) {
	data, _ := json.Marshal(reply[Out]{Out: out})
	_ = l.send(replyFrame, data)
}

// follow carries a command's streams until it has exited and its output is on the way.
func (s *server) follow(p *process, streams streams, reaped <-chan syscall.WaitStatus) ExitStatus {
	go receiveInput(p, streams.input)
	var sending sync.WaitGroup
	outputs := map[frameKind]*os.File{stdoutFrame: streams.stdout, stderrFrame: streams.stderr}
	for kind, output := range outputs {
		if output == nil {
			continue
		}
		sending.Add(1)
		s.busy.Go(func() {
			sendOutput(p.link, kind, output)
			sending.Done()
			// What it left in the background can go on printing.
			_, _ = io.Copy(io.Discard, output)
			// Closing a terminal sooner would hang up on a command that has only closed its streams.
			if output == p.terminal {
				<-p.exited
			}
			closeFiles(output)
		})
	}
	status := <-reaped
	close(p.exited)
	// These fail for a stream that is closed already.
	_ = streams.input.SetWriteDeadline(time.Now())
	for _, output := range outputs {
		_ = output.SetReadDeadline(time.Now().Add(s.linger))
	}
	sending.Wait()
	return ExitStatus{Code: proctree.ExitCode(status)}
}

// receiveInput ends the command's input when the client does, or has gone. A terminal's has no end.
func receiveInput(p *process, input *os.File) {
	for f, err := p.link.next(); err == nil && len(f.data()) > 0; f, err = p.link.next() {
		// A command need not read all of its input.
		_, _ = input.Write(f.data())
	}
	if input != p.terminal {
		closeFiles(input)
	}
}

// sendOutput returns at the end of output, or past its deadline. What it holds by then is still sent, however slow the
// client. Once the client has gone, the output is dropped.
func sendOutput(l *link, kind frameKind, output *os.File) {
	buffer := make([]byte, maxData)
	n, err := output.Read(buffer)
	for ; err == nil; n, err = output.Read(buffer) {
		_ = l.send(kind, buffer[:n])
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) || output.SetReadDeadline(time.Time{}) != nil {
		return
	}
	// This many reads empty the largest pipe or terminal, and a child that prints without end can't hold up the exit.
	for range 32 {
		err := withDescriptor(output, func(fd int) (err error) {
			n, err = unix.Read(fd, buffer)
			return err
		})
		if err != nil || n == 0 || l.send(kind, buffer[:n]) != nil {
			return
		}
	}
}

// attach carries a command's link over conn. If that breaks and the client doesn't come back, the command goes on
// without it, unless it EndsWithClient.
func (s *server) attach(p *process, conn io.ReadWriteCloser) {
	conns, err := p.link.carry(conn)
	if err == nil {
		time.AfterFunc(p.resumeWindow, func() {
			if p.link.closeUnlessResumed(conns) && p.ifLost != nil {
				_ = s.kill(*p.ifLost) // nobody is left to tell
			}
		})
	}
}

func (l *link) closeUnlessResumed(conns int) (closed bool) {
	l.update(func() {
		if closed = l.conns == conns && l.err == nil; closed {
			l.err = ErrLost
		}
	})
	return closed
}

func (s *server) process(id processID) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processes[id]
}

func (s *server) resume(conn io.ReadWriteCloser, id processID) error {
	p := s.process(id)
	if p == nil {
		return ErrLost
	}
	s.attach(p, conn)
	return nil
}

func (s *server) signal(in signalRequest) error {
	if p := s.process(in.ID); p != nil {
		proctree.SignalGroup(p.pid, unix.SignalNum(in.Name))
	}
	return nil
}

func (s *server) resize(in resizeRequest) error {
	if p := s.process(in.ID); p != nil && p.terminal != nil {
		_ = setSize(p.terminal, in.Size) // fails once the terminal is closed
	}
	return nil
}

// kill returns once no process of the command can run any more, unless it only HangsUp.
func (s *server) kill(in killRequest) error {
	if p := s.process(in.ID); p != nil && p.hangUp != nil {
		closeFiles(p.hangUp...)
	} else if p != nil {
		if p.termFirst {
			proctree.SignalGroup(p.pid, unix.SIGTERM)
			select {
			case <-p.exited:
			case <-time.After(500 * time.Millisecond):
			}
		}
		proctree.SignalGroup(p.pid, unix.SIGKILL)
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout/2)
	defer cancel()
	switch {
	case in.Mark == nil:
		return nil
	case *in.Mark == proctree.Mark{}:
		return errors.New("this kernel can't mark a command's processes")
	case s.inContainer:
		return in.Mark.KillAtOrBelow(ctx)
	}
	return in.Mark.Kill(ctx, 0)
}

// closeFiles closes pipes and terminals, which loses no data. Any may be nil, or closed already.
func closeFiles(files ...*os.File) {
	for _, file := range files {
		relay.Hangup(file)
	}
}
