package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/docker/go-units"

	"foundry/internal/approvals"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/internal/terminal"
	"foundry/state"
)

const redrawEvery = time.Second

// watchList shows the live view until the user ends it.
func watchList(ctx context.Context, env *Env, filter sandbox.Filter) (err error) {
	if !env.streams.Interactive() || !env.streams.IsScreen(env.streams.Out) {
		return fault.New("no_terminal", "list --watch needs a terminal").
			Hint("in a script, call `foundry list --json` in a loop")
	}
	found, err := env.Host()
	if err != nil {
		return err
	}
	view := &liveView{env: env, home: found.Home, filter: filter}
	restore, err := env.printer.MakeRaw()
	if err != nil {
		return err
	}
	// The alternate screen, with no cursor and no wrapping of long lines.
	env.printer.Printf("\x1b[?1049h\x1b[?25l\x1b[?7l")
	defer func() {
		env.printer.Printf("\x1b[?7h\x1b[?25h\x1b[?1049l")
		err = errors.Join(err, restore())
	}()
	watching, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() { end(awaitQuit(env)) }()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for watching.Err() == nil {
		t, problem, err := view.read(watching)
		if err != nil {
			end(err)
		} else if watching.Err() == nil {
			drawLive(env, t, problem)
		}
		select {
		case <-watching.Done():
		case <-resized:
		case <-time.After(redrawEvery):
		}
	}
	return context.Cause(watching)
}

// awaitQuit reads keys until one of them ends the view.
func awaitQuit(env *Env) error {
	const ctrlC, ctrlD = 3, 4
	for key := []byte{0}; ; {
		if _, err := env.streams.In.Read(key); err != nil {
			return fmt.Errorf("read the terminal: %w", err)
		}
		switch key[0] {
		case 'q', ctrlD:
			return &exitError{}
		case ctrlC:
			return &exitError{code: exitInterrupted}
		}
	}
}

func drawLive(env *Env, t terminal.Table, problem string) {
	paint := env.printer.Paint
	columns, rows := terminal.Size(env.streams.Out)
	footer := plural(len(t.Rows), "sandbox")
	const otherLines = 4
	if room := max(rows-otherLines, 1); len(t.Rows) > room {
		footer += fmt.Sprintf(", %d not shown", len(t.Rows)-room)
		t.Rows = t.Rows[:room]
	}
	footer += " at " + time.Now().Format(time.TimeOnly) + ". q leaves; `foundry approvals` answers what is asked."
	footer = paint(terminal.Faint, footer) + "\n" + paint(terminal.Yellow, terminal.Escape(problem))
	screen := t.Render(columns, paint) + "\n" + footer
	env.printer.Printf("\x1b[H%s\x1b[J", strings.ReplaceAll(screen, "\n", "\x1b[K\r\n"))
}

// liveView gathers what `list --watch` shows.
type liveView struct {
	env    *Env
	home   state.Home
	filter sandbox.Filter

	// host is replaced after an engine fails to answer, since it would remember that failure.
	host  *record.Host
	usage map[string]backend.Usage // from the last read, by sandbox id

	lock    sync.Mutex
	warning string
}

// liveRow is one sandbox's measurements.
type liveRow struct {
	usage backend.Usage
	asked []string
	err   error
}

// read returns the table, and a problem that is worth a line below it.
func (v *liveView) read(ctx context.Context) (t terminal.Table, problem string, err error) {
	if v.host == nil {
		v.host = newHost(v.home, v.env.Getenv, v.keepWarning)
	}
	boxes, err := sandbox.Select(ctx, v.host, v.filter)
	if err != nil {
		return t, "", err
	}
	infos := status.Infos(ctx, boxes)
	status.AddWork(ctx, boxes, infos)
	rows := make([]liveRow, len(boxes))
	sandbox.InParallel(len(boxes), func(i int) { rows[i] = v.measure(ctx, boxes[i], infos[i].Status) })

	t.Headings = []string{"NAME", "STATUS", "CPU", "MEMORY", "AHEAD", "WORK", "ASKS FOR", "AGENT", "MESSAGE"}
	t.Shorten, t.Drop, t.Colours = []int{0, 6, 8}, []int{8}, sandboxColours(7)
	earlier := v.usage
	v.usage = map[string]backend.Usage{}
	for i, info := range infos {
		row, cpu, memory := rows[i], "-", "-"
		if cores, ok := row.usage.CoresSince(earlier[info.ID]); ok {
			cpu = fmt.Sprintf("%.0f%%", 100*cores)
		}
		if v.usage[info.ID] = row.usage; row.usage.Memory > 0 {
			names := []string{"B", "KiB", "MiB", "GiB", "TiB"}
			memory = units.CustomSize("%.1f%s", float64(row.usage.Memory), 1024, names)
		}
		ahead, work := workCells(info.Work)
		t.Add(info.Name, string(info.Status), cpu, memory, ahead, work, askedCell(row.asked),
			agentCell(info.Agent), messageCell(info.Agent))
		if len(info.Problems) > 0 {
			problem = cmp.Or(problem, info.Name+": "+info.Problems[0].Message)
		} else if row.err != nil {
			problem = cmp.Or(problem, info.Name+": "+row.err.Error())
		}
		if info.Status == record.Unknown {
			v.host = nil
		}
	}
	problem, v.warning = cmp.Or(problem, v.warning), ""
	return t, problem, nil
}

// keepWarning keeps a warning for the view's last line, since printing it would tear the screen.
func (v *liveView) keepWarning(event progress.Event) {
	v.lock.Lock()
	defer v.lock.Unlock()
	if event.Kind == progress.Warning {
		v.warning = event.Text
	}
}

func (v *liveView) measure(ctx context.Context, box *record.Sandbox, status record.Status) (row liveRow) {
	if status != record.Running && status != record.Degraded {
		return row
	}
	engine, err := box.Engine(ctx)
	if meter, measures := engine.(backend.Meter); measures {
		row.usage, err = meter.Usage(ctx, box.Container())
	}
	items, unlisted := approvals.HostItems(ctx, box)
	for _, item := range items {
		if item.Question != nil {
			row.asked = append(row.asked, item.Subject)
		}
	}
	row.err = errors.Join(err, unlisted)
	return row
}

func askedCell(asked []string) string {
	switch len(asked) {
	case 0:
		return "-"
	case 1:
		return asked[0]
	}
	return fmt.Sprintf("%d: %s, …", len(asked), asked[0])
}
