package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"

	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// ErrHungUp is the cause with which to cancel an SSHCommand whose client has left.
var ErrHungUp = errors.New("the ssh client hung up")

// SSHCommand is what a session of an ssh client asks for.
type SSHCommand struct {
	// Line is for the shell. With neither that nor SFTP, the command is a login shell.
	Line string
	SFTP bool

	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal may be nil.
	Terminal *Terminal
	Signals  <-chan os.Signal
}

// RunSSH is Run as programs expect it of an ssh server. Commands start in the home, and the end of ctx only closes
// their streams: an editor leaves its server running, to find it again when it reconnects.
func (r Runner) RunSSH(ctx context.Context, box *record.Sandbox, cmd SSHCommand) (Result, error) {
	settings, err := plan.CommandConfig(ctx, box)
	if err != nil {
		return Result{}, err
	}
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return Result{}, err
	}
	image, err := plan.InspectImage(ctx, box)
	if err != nil {
		return Result{}, err
	}
	// The rules can read this shell's language, and perhaps not that of $SHELL.
	args, inHome := []string{path.Base(image.Shell), "-l"}, true
	switch {
	case cmd.SFTP:
		args = []string{guest.SFTPServer}
	case cmd.Line != "":
		args = []string{args[0], "-c", cmd.Line}
	case cmd.Terminal != nil:
		args[0], inHome = cmp.Or(box.Settings.Env["SHELL"], args[0]), false
	}
	request := Request{
		Args: args, Env: cmd.Env, Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, NoRetry: true,
		TakeTerminal: func(attempt *Command) (func() error, error) {
			attempt.Terminal, attempt.Signals, attempt.WholeTree = cmd.Terminal, cmd.Signals, false
			attempt.inHome, attempt.ownProgram, attempt.hangsUp = inHome, cmd.SFTP, true
			return func() error { return nil }, nil
		},
	}
	place := sandboxPlace(box, request)
	if inHome {
		place.Workdir = hostpath.GuestHome
	}
	return r.RunAt(ctx, box.Host, settings, place, request)
}
