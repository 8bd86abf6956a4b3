package sshserver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/run"
	"foundry/network/relay"
)

// acceptedVariables describe the client. Any other could carry a secret in, or change what a command runs unseen by
// the rules. LANG would name a locale that the image lacks.
var acceptedVariables = []string{"COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "GIT_PROTOCOL"}

// session gathers a channel's requests into one command, and then passes on its sizes and signals.
type session struct {
	cmd     run.SSHCommand
	stdout  *output
	started bool
	resizes chan run.Size
	signals chan os.Signal
}

// output is a stream to the client, whose failures say what has happened.
type output struct {
	to io.Writer
	// unread says that the client has nowhere to put it any more.
	unread atomic.Bool
}

func (o *output) Write(data []byte) (int, error) {
	if o.unread.Load() {
		return 0, syscall.EPIPE
	}
	n, err := o.to.Write(data)
	return n, fault.OnlyIf(err != nil, run.ErrHungUp)
}

func (s Server) serveSession(ctx context.Context, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return // the client has left
	}
	ctx, hangUp := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer hangUp(run.ErrHungUp)
	current := &session{stdout: &output{to: channel}, resizes: make(chan run.Size, 1), signals: make(chan os.Signal, 8)}
	current.cmd = run.SSHCommand{
		Stdin: channel, Stdout: current.stdout, Stderr: &output{to: channel.Stderr()}, Signals: current.signals,
	}
	for request := range requests {
		waited := !current.started
		// If this fails, the requests are about to end.
		_ = request.Reply(current.take(request), nil)
		if waited && current.started {
			running.Go(func() { s.runSession(ctx, channel, current.cmd) })
		}
	}
}

func (s Server) runSession(ctx context.Context, channel ssh.Channel, cmd run.SSHCommand) {
	defer relay.Hangup(channel)
	code, err := s.Sandbox.Run(ctx, cmd)
	if ctx.Err() != nil || errors.Is(err, run.ErrHungUp) {
		if errors.Is(err, guest.ErrStillRunning) {
			s.Warn(err)
		}
		return
	}
	if err != nil {
		var text string
		if text, code = s.Explain(err); cmd.Terminal != nil {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		if _, unsent := io.WriteString(channel.Stderr(), text); unsent != nil {
			s.Warn(err)
		}
	}
	// These fail only if the client has left. A signal counts as 128 plus its number: ssh makes 255 of an exit-signal.
	_ = channel.CloseWrite()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(code)}))
}

// take reports whether it grants a request, and never waits. It grants neither the agent nor X11.
func (s *session) take(request *ssh.Request) bool {
	switch request.Type {
	case "window-change":
		var window struct{ Columns, Rows, Width, Height uint32 }
		if ssh.Unmarshal(request.Payload, &window) != nil {
			return false
		}
		select {
		case <-s.resizes: // only the latest matters
		default:
		}
		s.resizes <- sizeOf(window.Columns, window.Rows)
		return true
	case "signal":
		name, ok := onlyText(request)
		number := unix.SignalNum("SIG" + name)
		if ok = ok && number != 0 && len(s.signals) < cap(s.signals); ok {
			s.signals <- number
		}
		return ok
	case "eow@openssh.com":
		s.stdout.unread.Store(true)
		return true
	}
	return !s.started && s.prepare(request)
}

// prepare takes the requests that describe the command, up to the one that starts it.
func (s *session) prepare(request *ssh.Request) bool {
	switch request.Type {
	case "env":
		var variable struct{ Name, Value string }
		if ssh.Unmarshal(request.Payload, &variable) != nil || !slices.Contains(acceptedVariables, variable.Name) {
			return false
		}
		s.cmd.Env = append(s.cmd.Env, variable.Name+"="+variable.Value)
		return true
	case "pty-req":
		var pty struct {
			Term                         string
			Columns, Rows, Width, Height uint32
			Modes                        string
		}
		if ssh.Unmarshal(request.Payload, &pty) != nil {
			return false
		}
		s.cmd.Env = append(s.cmd.Env, "TERM="+pty.Term)
		s.cmd.Terminal = &run.Terminal{Size: sizeOf(pty.Columns, pty.Rows), Resizes: s.resizes}
		return true
	case "shell":
		s.started = true
	case "exec":
		s.cmd.Line, s.started = onlyText(request)
	case "subsystem":
		if name, _ := onlyText(request); name == "sftp" {
			// A terminal would garble it.
			s.cmd.SFTP, s.cmd.Terminal, s.started = true, nil, true
		}
	}
	return s.started
}

func onlyText(request *ssh.Request) (string, bool) {
	var payload struct{ Text string }
	if ssh.Unmarshal(request.Payload, &payload) != nil {
		return "", false
	}
	return payload.Text, true
}

// sizeOf gives the usual size to a client that has no terminal itself, and so sends zeros.
func sizeOf(columns, rows uint32) run.Size {
	return run.Size{Columns: int(cmp.Or(columns, 80)), Rows: int(cmp.Or(rows, 24))}
}
