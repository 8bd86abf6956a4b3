package ui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/gatewayd"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
)

// Row is one sandbox of a live view.
type Row struct {
	record.Info
	Box *record.Sandbox
	// Asked has the hosts that it waits for or was refused, and that an answer could allow.
	Asked []approvals.Item

	command   string
	tokens    int64
	forwarded []gatewayd.Port
	listening []uint16
	// asks says that a question of its own waits.
	asks                bool
	readAt, portsReadAt time.Time
}

// key tells a sandbox from an earlier one of the same name. A damaged one may have no id.
func (r Row) key() string { return r.Name + "/" + r.ID }

// Runs reports whether the sandbox's container runs.
func (r Row) Runs() bool { return r.Status == record.Running || r.Status == record.Degraded }

func (r Row) task() string { return cmp.Or(r.Agent.Task, r.command, r.Branch) }

// ports lists those that are forwarded, and then the others that it listens on, which have no Host.
func (r Row) ports() []gatewayd.Port {
	ports := slices.Clone(r.forwarded)
	for _, port := range r.listening {
		if !slices.ContainsFunc(ports, func(p gatewayd.Port) bool { return p.Sandbox == port }) {
			ports = append(ports, gatewayd.Port{Sandbox: port})
		}
	}
	return ports
}

// Monitor gathers what `ui` and `list --watch` show.
type Monitor struct {
	// Host must report to the monitor, since printing would tear the screen.
	Host *record.Host

	lock     sync.Mutex
	warning  string
	warnedAt time.Time
}

// Report keeps a warning for the view.
func (m *Monitor) Report(event progress.Event) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if event.Kind == progress.Warning {
		m.warning, m.warnedAt = event.Text, time.Now()
	}
}

// Warning returns the last warning, if it is recent.
func (m *Monitor) Warning() string {
	const shownFor = 10 * time.Second
	m.lock.Lock()
	defer m.lock.Unlock()
	if time.Since(m.warnedAt) > shownFor {
		return ""
	}
	return m.warning
}

// Read reads all sandboxes that match. What goes wrong with one is among its Problems.
func (m *Monitor) Read(ctx context.Context, filter sandbox.Filter) ([]Row, error) {
	began := time.Now()
	boxes, err := sandbox.Select(ctx, m.Host, filter)
	if err != nil {
		return nil, err
	}
	return m.gather(ctx, boxes, status.Infos(ctx, boxes), began), nil
}

func (m *Monitor) gather(ctx context.Context, boxes []*record.Sandbox, infos []record.Info, began time.Time) []Row {
	status.AddWork(ctx, boxes, infos)
	rows := make([]Row, len(boxes))
	sandbox.InParallel(len(boxes), func(i int) {
		row := Row{Info: infos[i], Box: boxes[i], readAt: began}
		if row.Box.Damage == nil { // otherwise its status says so
			if err := row.readRest(ctx); err != nil {
				row.AddProblem(row.Status, err)
			}
		}
		if rows[i] = row; row.Status == record.Unknown {
			m.Host.ForgetEngines()
		}
	})
	return rows
}

// readRest adds what an Info lacks.
func (r *Row) readRest(ctx context.Context) error {
	command, err := record.ReadCommand(r.Box)
	if r.command = command.Line; err != nil {
		return err
	}
	if r.forwarded, err = sandbox.Ports(r.Box); err != nil {
		return err
	}
	activity, err := gatewayd.ReadActivity(ctx, r.Box.Path())
	if r.tokens = activity.Usage.Tokens; err != nil || !r.Runs() || len(activity.Waiting)+len(activity.Refusals) == 0 {
		return err
	}
	items, err := approvals.HostItems(ctx, r.Box)
	r.Asked = slices.DeleteFunc(items, func(item approvals.Item) bool { return item.Question == nil })
	return err
}

// readChanged is Read for a view that is open all day. It asks nobody about a sandbox that shows no sign of change.
func (m *Monitor) readChanged(ctx context.Context, before []Row) (rows []Row, changed bool, err error) {
	began := time.Now()
	names, err := m.Host.Home.Names("sandboxes")
	if err != nil {
		return nil, false, err
	}
	var boxes []*record.Sandbox
	for _, name := range names {
		at := slices.IndexFunc(before, func(row Row) bool { return row.Name == name })
		if at >= 0 && !before[at].outdated() {
			rows = append(rows, before[at])
			continue
		}
		if box, err := m.Host.Read(name); err != nil && !errors.Is(err, record.ErrNoSandbox) {
			return nil, false, err
		} else if err == nil && box.Phase == record.Ready && (box.Damage == nil || at >= 0) {
			boxes = append(boxes, box)
		}
	}
	infos := make([]record.Info, len(boxes))
	sandbox.InParallel(len(boxes), func(i int) { infos[i] = status.Describe(ctx, boxes[i]) })
	return append(rows, m.gather(ctx, boxes, infos, began)...), len(boxes) > 0 || len(rows) != len(before), nil
}

// outdated relies on the files in a sandbox's folder being replaced by renaming, and on a gateway ending with its
// container.
func (r Row) outdated() bool {
	return r.GatewayPID != 0 && syscall.Kill(r.GatewayPID, 0) != nil || r.changedSince(r.Box.Path())
}

// changedSince reports whether a folder has gained, lost or replaced a file since the row was read.
func (r Row) changedSince(folder string) bool {
	const lag = 500 * time.Millisecond // of a file's time, and of its content after its name
	moment := r.readAt.Add(-lag)
	return record.ModifiedAfter(moment, folder).After(moment)
}

// askEvery is how soon the view notices what leaves no trace in a sandbox's folder, such as a new port, a paused
// container, or a commit on its target branch. It grows with their number, so that the cost doesn't.
func askEvery(sandboxes int) time.Duration {
	return max(5*time.Second, time.Duration(sandboxes)*time.Second)
}

// readPorts carries over what the sandboxes listen on, and asks the few that were asked longest ago.
func readPorts(ctx context.Context, rows, before []Row) {
	const atOnce, patience = 4, 2 * time.Second
	var due []*Row
	for i := range rows {
		row := &rows[i]
		if row.Status != record.Running {
			continue
		}
		if at := slices.IndexFunc(before, func(old Row) bool { return old.ID == row.ID }); at >= 0 {
			row.listening, row.portsReadAt = before[at].listening, before[at].portsReadAt
		}
		if time.Since(row.portsReadAt) > askEvery(len(rows)) {
			due = append(due, row)
		}
	}
	slices.SortStableFunc(due, func(a, b *Row) int { return a.portsReadAt.Compare(b.portsReadAt) })
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sandbox.InParallel(min(len(due), atOnce), func(i int) {
		// A sandbox that is busy, or just stopping, keeps its ports until the next time.
		if ports, unknown := sandbox.Listening(ctx, due[i].Box); unknown == nil {
			due[i].listening = ports
		}
		due[i].portsReadAt = time.Now()
	})
}
