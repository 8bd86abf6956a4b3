package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/timing"
)

// rescanInterval is how soon a watcher notices a sandbox that was made or started after it.
const rescanInterval = 500 * time.Millisecond

// Watch makes the commands and requests of the named sandboxes, or with no name all, wait for an answer, until ctx
// ends or something fails. It calls begun, and then show with each question that still waits when its turn comes,
// and again when that has been answered or has lapsed.
func (q Queue) Watch(
	ctx context.Context, names []string, begun func(), show func(context.Context, Item) error,
) error {
	sandboxes := func(ctx context.Context) ([]*record.Sandbox, error) { return q.sandboxes(ctx, names) }
	return q.collect(ctx, names, sandboxes, func(ctx context.Context, waiting *backlog) error {
		begun()
		return waiting.drain(ctx, func(ctx context.Context, item Item) (err error) {
			if item.Waiting {
				item.Event = Asked
			} else if item, err = q.withOutcome(item); err != nil || ctx.Err() != nil {
				return err // As a watcher leaves, it loses sight of all that waits.
			}
			return show(ctx, item)
		})
	})
}

// Hold is Watch of all commands, and of the requests of the sandboxes that running returns at the time. It calls show
// with all that waits, oldest first, whenever that changes.
func (q Queue) Hold(ctx context.Context, running func() []*record.Sandbox, show func([]Item)) error {
	sandboxes := func(context.Context) ([]*record.Sandbox, error) { return running(), nil }
	return q.collect(ctx, nil, sandboxes, func(ctx context.Context, waiting *backlog) error {
		for {
			select {
			case <-waiting.changed:
				show(waiting.all())
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	})
}

// follower is the job that follows one sandbox's gateway.
type follower struct {
	end   context.CancelFunc
	ended atomic.Bool
}

// collect keeps a backlog up to date while use runs.
func (q Queue) collect(
	ctx context.Context, names []string,
	sandboxes func(context.Context) ([]*record.Sandbox, error), use func(context.Context, *backlog) error,
) (err error) {
	leave, err := q.markWatched(ctx, names)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, leave()) }()
	waiting := &backlog{bySource: map[string][]Item{}, changed: make(chan struct{}, 1)}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return repeat(ctx, pollInterval, func() error {
			items, err := q.commandItems(ctx, names)
			waiting.update(KindCommand, items)
			return err
		})
	})
	following := map[string]*follower{}
	group.Go(func() error {
		return repeat(ctx, rescanInterval, func() error {
			boxes, err := sandboxes(ctx)
			for id, f := range following {
				if f.ended.Load() {
					delete(following, id)
				} else if !slices.ContainsFunc(boxes, func(box *record.Sandbox) bool { return box.ID == id }) {
					f.end()
				}
			}
			for _, box := range boxes {
				if following[box.ID] == nil {
					ctx, end := context.WithCancel(ctx)
					f := &follower{end: end}
					following[box.ID] = f
					group.Go(func() error { defer f.ended.Store(true); defer end(); return waiting.follow(ctx, box) })
				}
			}
			return err
		})
	})
	group.Go(func() error { return use(ctx, waiting) })
	return group.Wait()
}

func repeat(ctx context.Context, interval time.Duration, do func() error) (err error) {
	for err == nil {
		if err = do(); err == nil {
			err = timing.Sleep(ctx, interval)
		}
	}
	return err
}

// backlog holds what a watcher has yet to show, in the order of arrival: questions that wait, and the end of those that
// it has shown.
type backlog struct {
	mu sync.Mutex
	// bySource has what now waits, whether shown or not: for the commands, and for each sandbox by its id.
	bySource map[string][]Item
	unshown  []Item
	changed  chan struct{}
}

// follow keeps the backlog up to date with a sandbox's gateway, for as long as that runs.
func (b *backlog) follow(ctx context.Context, box *record.Sandbox) error {
	defer b.update(box.ID, nil)
	// A cluster that is out of reach must not end the watch of the others. The next scan tries again.
	if sandbox.Rejoin(ctx, box) != nil {
		return nil //nolint:nilerr // See above.
	}
	err := gatewayd.WatchHeld(ctx, box.Path(), func(rules []string) {
		var items []Item
		for _, rule := range rules {
			items = append(items, heldItem(box.Name, rule))
		}
		b.update(box.ID, items)
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", box.Name, err)
	}
	return nil
}

// update adds what is new from a source. What waits no longer is dropped, or if it was shown is added once more.
func (b *backlog) update(source string, now []Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.bySource[source]
	if slices.EqualFunc(before, now, func(x, y Item) bool { return x.ID == y.ID }) {
		return
	}
	for _, item := range before {
		if at := item.index(b.unshown); item.index(now) < 0 && at >= 0 {
			b.unshown = slices.Delete(b.unshown, at, at+1)
		} else if item.index(now) < 0 {
			item.Waiting = false
			b.unshown = append(b.unshown, item)
		}
	}
	for i, item := range now {
		if at := item.index(before); at >= 0 {
			now[i] = before[at] // which has the time of its arrival
		} else {
			b.unshown = append(b.unshown, item)
		}
	}
	b.bySource[source] = now
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (i Item) index(items []Item) int {
	return slices.IndexFunc(items, func(other Item) bool { return other.ID == i.ID && other.Waiting == i.Waiting })
}

func (b *backlog) all() []Item {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.unshown)
}

func (b *backlog) next() (item Item, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ok = len(b.unshown) > 0; ok {
		item, b.unshown = b.unshown[0], b.unshown[1:]
	}
	return item, ok
}

func (b *backlog) drain(ctx context.Context, show func(context.Context, Item) error) (err error) {
	for err == nil && ctx.Err() == nil {
		if item, ok := b.next(); ok {
			err = show(ctx, item)
			continue
		}
		select {
		case <-b.changed:
		case <-ctx.Done():
		}
	}
	return err
}
