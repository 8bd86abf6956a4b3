package commands

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"foundry/internal/terminal"
)

// rescanEvery is how soon a watcher notices a sandbox that was made or started after it.
const rescanEvery = 500 * time.Millisecond

// waitingRoom holds what waits for an answer, in the order of arrival.
type waitingRoom struct {
	lock sync.Mutex
	// feeds has an entry for each watch that runs, with what it last showed.
	feeds   map[string][]approval
	queue   []approval
	arrived chan struct{}
}

func (a approval) same(b approval) bool {
	return a.Kind == b.Kind && a.Sandbox == b.Sandbox && a.Subject == b.Subject && a.ID == b.ID
}

// update queues what is new in a feed, and drops what waits no longer.
func (w *waitingRoom) update(feed string, items []approval) {
	w.lock.Lock()
	defer w.lock.Unlock()
	before := w.feeds[feed]
	w.queue = slices.DeleteFunc(w.queue, func(queued approval) bool {
		return slices.ContainsFunc(before, queued.same) && !slices.ContainsFunc(items, queued.same)
	})
	for _, item := range items {
		if !slices.ContainsFunc(before, item.same) {
			w.queue = append(w.queue, item)
		}
	}
	w.feeds[feed] = items
	select {
	case w.arrived <- struct{}{}:
	default:
	}
}

func (w *waitingRoom) next() (item approval, ok bool) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if len(w.queue) == 0 {
		return approval{}, false
	}
	item, w.queue = w.queue[0], w.queue[1:]
	return item, true
}

// follow runs watch in the background, unless the feed has one already.
func (w *waitingRoom) follow(feed string, watch func(show func([]approval))) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if _, running := w.feeds[feed]; running {
		return
	}
	w.feeds[feed] = nil
	go func() {
		watch(func(items []approval) { w.update(feed, items) })
		w.update(feed, nil)
		w.lock.Lock()
		defer w.lock.Unlock()
		delete(w.feeds, feed)
	}()
}

func (e *Env) watchApprovals(ctx context.Context, names []string) error {
	for i, name := range names {
		box, err := e.open(ctx, name)
		if err != nil {
			return err
		}
		names[i] = box.Name
	}
	watching, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	room := &waitingRoom{feeds: map[string][]approval{}, arrived: make(chan struct{}, 1)}
	if err := e.attendCommands(watching, names, room, fail); err != nil {
		return err
	}
	go func() { fail(e.feedApprovals(watching, names, room, fail)) }()
	e.printer.Sayf("Watching for requests. Ctrl-C ends this.")
	for watching.Err() == nil {
		if item, ok := room.next(); !ok {
			select {
			case <-room.arrived:
			case <-watching.Done():
			}
		} else if err := e.present(watching, item); err != nil {
			fail(err)
		}
	}
	if ctx.Err() != nil {
		return &exitError{code: exitInterrupted}
	}
	return context.Cause(watching)
}

// feedApprovals keeps a watch of each kind on each sandbox, until ctx ends.
func (e *Env) feedApprovals(ctx context.Context, names []string, room *waitingRoom, fail func(error)) error {
	ticker := time.NewTicker(rescanEvery)
	defer ticker.Stop()
	for {
		boxes, err := e.namedOrAll(ctx, nil)
		if err != nil {
			return err
		}
		for _, box := range boxes {
			if len(names) > 0 && !slices.Contains(names, box.Name) {
				continue
			}
			for i, source := range e.approvalSources() {
				room.follow(fmt.Sprint(box.ID, " ", i), func(show func([]approval)) {
					if err := source.watch(ctx, box, show); err != nil {
						fail(fmt.Errorf("%s: %w", box.Name, err))
					}
				})
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func (e *Env) present(ctx context.Context, item approval) (err error) {
	switch {
	case e.JSON:
		err = json.NewEncoder(e.printer).Encode(item)
	case e.prompter.CanAsk() && item.ask != nil:
		err = e.answer(ctx, item)
	case item.ID != "":
		_, err = fmt.Fprintf(e.printer, "%s waits with the command %s: %s (--answer %s=once)\n", terminal.Escape(item.Sandbox), terminal.Escape(item.Subject), terminal.Escape(item.Message), terminal.Escape(item.ID))
	default:
		_, err = fmt.Fprintf(e.printer, "%s waits for the %s %s\n", item.Sandbox, item.Kind, terminal.Escape(item.Subject))
	}
	return err
}

// answer asks about item. An answer that can't be carried out doesn't keep the others from being asked.
func (e *Env) answer(ctx context.Context, item approval) error {
	err := item.ask(ctx)
	if err == nil || ctx.Err() != nil || errors.Is(err, terminal.ErrDeclined) {
		return err
	}
	e.printer.Error(err)
	return nil
}
