package ui

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/guest"
	"foundry/internal/notify"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/timing"
)

const pollEvery = time.Second

// reading is all that the view knows of the sandboxes at one time.
type reading struct {
	rows    []Row
	waiting []approvals.Item
	problem string
}

// follower keeps a reading fresh. Its jobs are apart, so that a slow engine or sandbox delays no agent's state.
type follower struct {
	*Monitor
	// rows is nil until they have been read. What the two point to never changes.
	rows    atomic.Pointer[[]Row]
	waiting atomic.Pointer[[]approvals.Item]
	changed chan struct{}
}

// follow calls show once a second, and at each change, until ctx ends. It also sends the desktop notices.
func (m *Monitor) follow(ctx context.Context, isAttached func(Row) bool, show func(reading)) {
	f := &follower{Monitor: m, changed: make(chan struct{}, 1)}
	f.waiting.Store(new([]approvals.Item))
	notifier := notify.New(m.Host, notify.UI, f.warn)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	jobs.Go(func() { notifier.Run(ctx) })
	jobs.Go(func() { f.followRows(ctx) })
	jobs.Go(func() { f.holdQuestions(ctx, isAttached) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.changed:
		case <-time.After(pollEvery):
		}
		if rows := f.rows.Load(); rows != nil {
			now := reading{rows: withAgents(*rows), waiting: *f.waiting.Load(), problem: m.Warning()}
			for _, row := range now.rows {
				notifier.Observe(row.Info, slices.Concat(now.waiting, row.refused()))
			}
			show(now)
		}
	}
}

func (r Row) isAmong(items []approvals.Item) bool {
	return slices.ContainsFunc(items, func(item approvals.Item) bool { return item.Sandbox == r.Name })
}

func (r Row) refused() []approvals.Item {
	return slices.DeleteFunc(slices.Clone(r.Asked), func(item approvals.Item) bool { return item.Waiting })
}

// withAgents reads anew the agents that have reported or exited since their rows were read.
func withAgents(rows []Row) []Row {
	rows = slices.Clone(rows)
	for i, row := range rows {
		reports := filepath.Join(string(record.SessionDir(row.Box)), filepath.Dir(guest.AgentReportFile))
		if !row.Runs() || !row.changedSince(reports) {
			continue
		}
		if agent, err := record.ReadAgent(row.Box, true); err == nil {
			rows[i].Agent = agent
		} else {
			rows[i].Problems = append(slices.Clone(row.Problems), record.Problem{Message: err.Error()})
		}
	}
	return rows
}

func (f *follower) warn(err error) { f.Host.Report.Warn("%v", err) }

func (f *follower) wake() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *follower) followRows(ctx context.Context) {
	var before []Row
	var readAllAt time.Time
	for pause := time.Duration(0); timing.Sleep(ctx, pause) == nil; pause = pollEvery {
		var rows []Row
		var err error
		changed := true
		if time.Since(readAllAt) > askEvery(len(before)) {
			rows, err = f.Read(ctx, sandbox.Filter{})
			readAllAt = time.Now()
		} else {
			rows, changed, err = f.readChanged(ctx, before)
		}
		if err != nil {
			rows, changed, readAllAt = slices.Clone(before), true, time.Time{}
			f.warn(err)
		}
		readPorts(ctx, rows, before)
		if ctx.Err() != nil {
			return // they all look unreachable now
		}
		before = rows
		if f.rows.Store(&rows); changed {
			f.wake()
		}
	}
}

// holdQuestions makes commands and requests wait for the user, as `approvals --watch` does. It leaves out the
// sandbox that the user is attached to, where a request would hang with its question out of sight. What already
// waits there goes on waiting.
func (f *follower) holdQuestions(ctx context.Context, isAttached func(Row) bool) {
	running := func() (boxes []*record.Sandbox) {
		if rows := f.rows.Load(); rows != nil {
			for _, row := range *rows {
				if row.GatewayPID != 0 && (!isAttached(row) || row.isAmong(*f.waiting.Load())) {
					boxes = append(boxes, row.Box)
				}
			}
		}
		return boxes
	}
	show := func(items []approvals.Item) {
		f.waiting.Store(&items)
		f.wake()
	}
	for pause := time.Duration(0); timing.Sleep(ctx, pause) == nil; pause = retryAfter {
		f.warn(approvals.Queue{Host: f.Host}.Hold(ctx, running, show))
		show(nil)
	}
}
