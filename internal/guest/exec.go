package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"foundry/internal/proctree"
)

// ErrStillRunning is in the error of a command that had to end, and that the guest didn't confirm to have ended.
var ErrStillRunning = errors.New("the command may still be running")

// Command is a program to run, with the container's environment and user.
type Command struct {
	Args, Env []string
	// Dir is where it runs. If Within is set, Dir must lead to that folder or below it.
	Dir, Within string
	Options
	// Any of these may be nil. Stdin is not read until the command has started.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Reconnect, if set, gets each failure to connect again, and says whether to go on trying for ResumeWithin.
	Reconnect func(cause error) bool
}

// Options are the ways in which a command can differ from a plain one.
type Options struct {
	// SearchFirst are folders to put in front of the PATH.
	SearchFirst string `json:"search_first,omitempty"`
	// Unset are variables to take out of the environment.
	Unset []string `json:"unset,omitempty"`
	// Terminal, if set, gives it a terminal of that size. All output then goes to Stdout.
	Terminal *Size `json:"terminal,omitempty"`
	// MaxFileSize, if set, bounds each file that it writes.
	MaxFileSize uint64 `json:"max_file_size,omitempty"`
	// Detached leaves it running with no input or output. Its exit code is then zero, at once.
	Detached bool `json:"detached,omitempty"`
	// SpareDaemons makes the end of the context kill its process group alone, and not all that it started.
	SpareDaemons bool `json:"spare_daemons,omitempty"`
	// Unattended marks its connections for Client.Attended.
	Unattended bool `json:"unattended,omitempty"`
	// TermFirst gives it a moment after SIGTERM before it is killed, in which git removes its lock files.
	TermFirst bool `json:"term_first,omitempty"`
	// EndsWithClient kills all that it started if its client is lost, and doesn't come back.
	EndsWithClient bool `json:"ends_with_client,omitempty"`
	// HangsUp makes the end of the context, or the loss of its client, close its streams and kill nothing.
	HangsUp bool `json:"hangs_up,omitempty"`
	// OwnProgram runs the guest's own program, under the name that Args begin with.
	OwnProgram bool `json:"own_program,omitempty"`
	// ResumeWithin, if set, is how long it waits for a client that is lost, should that be longer than usual.
	ResumeWithin time.Duration `json:"resume_within,omitempty"`
}

// Size is a terminal's size in characters.
type Size struct {
	Columns int `json:"columns"`
	Rows    int `json:"rows"`
}

// ExitStatus is how a command ended.
type ExitStatus struct {
	// Code is the command's own, or 128 plus the number of the signal that ended it.
	Code int `json:"code"`
	// OutOfMemory says that it failed, and that the kernel killed a process for memory meanwhile.
	OutOfMemory bool `json:"out_of_memory,omitempty"`
	// Stopped says that its container was being stopped.
	Stopped bool `json:"stopped,omitempty"`
}

// After these two calls the stream carries a link. The guest sends a reply with the command's mark, its output, and a
// reply with its exit status.
const (
	execCall   call[execRequest, proctree.Mark] = "exec"
	resumeCall call[processID, none]            = "resume"
)

const (
	signalCall call[signalRequest, none] = "signal"
	resizeCall call[resizeRequest, none] = "resize"
	killCall   call[killRequest, none]   = "kill"
)

type processID uint64

type execRequest struct {
	ID      processID `json:"id"`
	Args    [][]byte  `json:"args"`
	Env     [][]byte  `json:"env"`
	Dir     []byte    `json:"dir"`
	Within  string    `json:"within"`
	Stdin   bool      `json:"stdin"`
	Options Options   `json:"options"`
}

func (cmd Command) request(id processID) execRequest {
	return execRequest{
		ID: id, Args: convert[[]byte](cmd.Args), Env: convert[[]byte](cmd.Env), Dir: []byte(cmd.Dir),
		Within: cmd.Within, Stdin: cmd.Stdin != nil, Options: cmd.Options,
	}
}

type signalRequest struct {
	ID processID `json:"id"`
	// Name is sent, as the numbers differ between macOS and Linux.
	Name string `json:"name"`
}

type resizeRequest struct {
	ID   processID `json:"id"`
	Size Size      `json:"size"`
}

type killRequest struct {
	ID processID `json:"id"`
	// Mark is nil to spare daemons. With it, any guest in the container can end the command.
	Mark *proctree.Mark `json:"mark"`
}

// Exec starts a command, which ends with ctx. It has not run if the error is ErrUnreachable, ErrNoProgram, or for its
// folder ErrNotFound or ErrOutside.
func (c *Client) Exec(ctx context.Context, cmd Command) (*Process, error) {
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	p := &Process{client: c, ctx: ctx, cmd: cmd, id: processID(rand.Uint64()), link: newLink()}
	lasting, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	p.disconnect, p.disconnected = disconnect, make(chan struct{})
	go p.stayConnected(lasting, conn, cmd.request(p.id))
	// Hanging up before the guest has answered would leave a command that nobody knows to end.
	overdue := context.AfterFunc(ctx, func() {
		time.AfterFunc(callTimeout, func() { p.link.close(errors.Join(context.Cause(ctx), ErrStillRunning)) })
	})
	f, err := p.link.next()
	if overdue(); err == nil {
		p.mark, err = readReply[proctree.Mark](f)
	}
	if err != nil {
		p.hangUp()
		return nil, err
	}
	if cmd.Stdin != nil {
		go p.sendInput()
	}
	return p, nil
}

// Run runs a command to its end.
func (c *Client) Run(ctx context.Context, cmd Command) (ExitStatus, error) {
	process, err := c.Exec(ctx, cmd)
	if err != nil {
		return ExitStatus{}, err
	}
	return process.Wait()
}

// Succeed is Run for a command that should succeed. If it doesn't, the error has the start of its stderr.
func (c *Client) Succeed(ctx context.Context, cmd Command) error {
	stderr := &stderrStart{}
	cmd.Stderr = stderr
	status, err := c.Run(ctx, cmd)
	if err == nil && status.Code != 0 {
		return fmt.Errorf("exit code %d: %s", status.Code, strings.TrimSpace(string(*stderr)))
	}
	return err
}

type stderrStart []byte

func (s *stderrStart) Write(data []byte) (int, error) {
	*s = append(*s, data[:min(len(data), 4<<10-len(*s))]...)
	return len(data), nil
}
