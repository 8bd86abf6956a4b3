package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/screen"
)

// Screen is what a sandbox's session shows. Its JSON is a contract.
type Screen struct {
	// Lines are safe to print, and each resets its own colours. Blank ones at the end are left out.
	Lines   []string `json:"lines"`
	Columns int      `json:"columns"`
	Rows    int      `json:"rows"`
	// Live is false if there is no terminal to look at. Lines are then the end of the log, and Note says why.
	Live bool   `json:"live"`
	Note string `json:"note"`
}

// PeekOptions say how a Screen is drawn.
type PeekOptions struct{ Colour bool }

// CodeNoSession is the code for a sandbox in which no session is open.
const CodeNoSession fault.Code = "no_session"

// sessionSize is that of a session to which nobody has attached.
var sessionSize = screen.Size{Columns: 160, Rows: 48}

// Peek returns the session's screen. It starts no sandbox, changes nothing in one, and doesn't count as a use.
func Peek(ctx context.Context, box *record.Sandbox, options PeekOptions) (Screen, error) {
	peeker := NewPeeker(box, options)
	shown, err := peeker.Peek(ctx)
	return shown, errors.Join(err, peeker.Close())
}

// Peeker looks at one sandbox again and again, at little cost. It serves one goroutine, and must be closed.
type Peeker struct {
	box     *record.Sandbox
	options PeekOptions
	client  *guest.Client

	// last, or a failure to draw the log, is of the time taken. The log then had the size logged.
	last    Screen
	failure error
	taken   time.Time
	logged  int64
}

// NewPeeker connects at its first Peek.
func NewPeeker(box *record.Sandbox, options PeekOptions) *Peeker {
	return &Peeker{box: box, options: options, client: sandbox.Guest(box)}
}

// Close ends the connection.
func (p *Peeker) Close() error { return p.client.Close() }

// Peek is the function of that name, but reuses a recent screen if the command has printed nothing since.
func (p *Peeker) Peek(ctx context.Context) (Screen, error) {
	const recent = 5 * time.Second
	if p.box.Damage != nil {
		return Screen{}, p.box.Damage
	}
	session, err := recordedSession(p.box)
	if err != nil {
		return Screen{}, err
	}
	var logged int64
	if log, missing := sandbox.HomeOf(ctx, p.box, p.client).Lstat(guest.SessionLog); missing == nil {
		logged = log.Size()
	}
	// What a shell shows is in no log.
	quiet := logged == p.logged && (session.State == CommandRunning || !p.last.Live)
	if quiet && time.Since(p.taken) < recent {
		return p.last, p.failure
	}
	shown, err := p.capture(ctx)
	switch {
	case err != nil:
		return Screen{}, err
	case shown.Live:
	case session.State == NoCommand:
		return Screen{}, fault.New(CodeNoSession, "%s", shown.Note).
			Hint("`foundry attach %s` opens a shell there", p.box.Name)
	case quiet && !p.last.Live && !p.taken.IsZero():
		shown.Lines, err = p.last.Lines, p.failure
	default:
		if shown.Lines, err = p.endOfLog(ctx); ctx.Err() != nil {
			return Screen{}, context.Cause(ctx)
		}
	}
	if shown.Lines = append([]string{}, shown.Lines...); !shown.Live {
		shown.Note += ", so this is the end of its log"
	}
	p.last, p.failure, p.taken, p.logged = shown, err, time.Now(), logged
	return shown, err
}

// capture asks tmux. If there is none to ask, the screen has only a size and a note.
func (p *Peeker) capture(ctx context.Context) (Screen, error) {
	ctx, cancel := record.AnswerWithin(ctx, p.box, record.CheckTimeout)
	defer cancel()
	shown := Screen{Columns: sessionSize.Columns, Rows: sessionSize.Rows}
	// To run tmux where there is none would fetch it.
	status, err := p.client.Status(ctx)
	switch {
	case errors.Is(err, backend.ErrNotRunning):
		shown.Note = p.box.Name + " is not running"
		return shown, nil
	case err != nil:
		return shown, err
	case slices.ContainsFunc(status.Processes, isSessionTmux):
	case slices.ContainsFunc(status.Processes, isSessionProgram):
		shown.Note = p.box.Name + " runs its command without tmux"
		return shown, nil
	default:
		shown.Note = p.box.Name + " has no session"
		return shown, nil
	}
	output := &capture.Head{Limit: 4 << 20}
	err = p.client.Succeed(ctx, guest.Command{Dir: "/", Stdout: output, Args: tmuxCommand(
		"display", "-p", "-t", "main:", "#{pane_width}x#{pane_height}", ";", "capture-pane", "-p", "-e", "-t", "main:",
	)})
	if err != nil {
		return shown, fmt.Errorf("read the screen of %s: %w", p.box.Name, err)
	}
	var size screen.Size
	first, rows, _ := bytes.Cut(output.Bytes(), []byte("\n"))
	if _, err := fmt.Sscanf(string(first), "%dx%d", &size.Columns, &size.Rows); err != nil {
		return shown, fmt.Errorf("the tmux of %s gave no size, but %.40q", p.box.Name, first)
	}
	size = size.Bounded()
	// tmux may count an emoji narrower than the emulator does, which must not push the other rows down.
	const noWrap = "\x1b[?7l"
	lines, err := screen.Render(ctx, append([]byte(noWrap), rows...), size, p.options.Colour)
	return Screen{Lines: lines, Columns: size.Columns, Rows: size.Rows, Live: true}, err
}

// isSessionTmux knows the server, which keeps the arguments of the command that started it.
func isSessionTmux(args []string) bool {
	return len(args) >= len(tmuxCommand()) && slices.Equal(args[:len(tmuxCommand())], tmuxCommand())
}

func (p *Peeker) endOfLog(ctx context.Context) ([]string, error) {
	var end bytes.Buffer
	log := &screen.Log{To: &end, Size: sessionSize, Tail: new(sessionSize.Rows)}
	if err := printLog(ctx, p.box, log, true); err != nil {
		return nil, err
	}
	return screen.Render(ctx, end.Bytes(), sessionSize, p.options.Colour)
}
