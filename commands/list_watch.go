package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/docker/go-units"

	"foundry/internal/approvals"
	"foundry/internal/backend"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
	"foundry/internal/ui"
)

const redrawEvery = time.Second

// watchList shows the live view until the user ends it.
func watchList(ctx context.Context, env *Env, filter sandbox.Filter) (err error) {
	monitor, err := openMonitor(env, "list --watch")
	if err != nil {
		return err
	}
	view := &liveView{monitor: monitor, filter: filter}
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
	monitor *ui.Monitor
	filter  sandbox.Filter
	usage   map[string]backend.Usage // from the last read, by sandbox id
}

// read returns the table, and a problem that is worth a line below it.
func (v *liveView) read(ctx context.Context) (t terminal.Table, problem string, err error) {
	rows, err := v.monitor.Read(ctx, v.filter)
	if err != nil {
		return t, "", err
	}
	usages := make([]backend.Usage, len(rows))
	sandbox.InParallel(len(rows), func(i int) {
		var err error
		if usages[i], err = measure(ctx, rows[i]); err != nil {
			rows[i].AddProblem(rows[i].Status, err)
		}
	})

	t.Headings = []string{"NAME", "STATUS", "CPU", "MEMORY", "AHEAD", "WORK", "ASKS FOR", "AGENT", "MESSAGE"}
	t.Shorten, t.Drop, t.Colours = []int{0, 6, 8}, []int{8}, sandboxColours(7)
	earlier := v.usage
	v.usage = map[string]backend.Usage{}
	for i, row := range rows {
		usage, cpu, memory := usages[i], "-", "-"
		if cores, ok := usage.CoresSince(earlier[row.ID]); ok {
			cpu = fmt.Sprintf("%.0f%%", 100*cores)
		}
		if v.usage[row.ID] = usage; usage.Memory > 0 {
			names := []string{"B", "KiB", "MiB", "GiB", "TiB"}
			memory = units.CustomSize("%.1f%s", float64(usage.Memory), 1024, names)
		}
		ahead, work := workCells(row.Work)
		t.Add(row.Name, string(row.Status), cpu, memory, ahead, work, askedCell(row.Asked),
			agentCell(row.Agent), messageCell(row.Agent))
		if len(row.Problems) > 0 {
			problem = cmp.Or(problem, row.Name+": "+row.Problems[0].Message)
		}
	}
	return t, cmp.Or(problem, v.monitor.Warning()), nil
}

func measure(ctx context.Context, row ui.Row) (usage backend.Usage, err error) {
	if !row.Runs() {
		return usage, nil
	}
	engine, err := row.Box.Engine(ctx)
	if meter, measures := engine.(backend.Meter); measures {
		return meter.Usage(ctx, row.Box.Container())
	}
	return usage, err
}

func askedCell(asked []approvals.Item) string {
	switch len(asked) {
	case 0:
		return "-"
	case 1:
		return asked[0].Subject
	}
	return fmt.Sprintf("%d: %s, …", len(asked), asked[0].Subject)
}
