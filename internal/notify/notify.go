// Package notify tells the user that a sandbox needs them, on the desktop and through their own command. What a
// sandbox says reaches those only as data, and only so often. It is not an API.
package notify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"foundry/internal/approvals"
	"foundry/internal/record"
)

// Sender is the process that sends notices. The config gives each notice to only one of them.
type Sender int

// The senders.
const (
	// Gateway sends what the config asks for.
	Gateway Sender = iota
	// UI shows desktop notices while notify.desktop is auto.
	UI
)

const (
	// A sandbox gets burst notices at once, and then one in each interval.
	burst    = 5
	interval = 10 * time.Second
	// lastChance is how long the notices that are left may take when their sender ends.
	lastChance = 1500 * time.Millisecond
)

// Notifier turns readings of sandboxes into notices.
type Notifier struct {
	send func(context.Context, Event)
	// queued holds a token once there is a new event.
	queued chan struct{}

	mu sync.Mutex
	// since is when the readings began. What is older gives no notice.
	since time.Time
	byID  map[string]*followed
}

// followed is one sandbox.
type followed struct {
	last  reading
	limit *rate.Limiter
	// unsent has at most one event of the agent, and one of an approval.
	unsent []Event
}

// New returns a Notifier that reads the user's config for each notice, and calls failed if it can't send one.
func New(host *record.Host, sender Sender, failed func(error)) *Notifier {
	return newNotifier(func(ctx context.Context, event Event) {
		if err := send(ctx, host, sender, event); err != nil {
			failed(err)
		}
	})
}

func newNotifier(send func(context.Context, Event)) *Notifier {
	n := &Notifier{send: send, queued: make(chan struct{}, 1)}
	n.Reset()
	return n
}

// Reset forgets all readings, for a caller that has paused them.
func (n *Notifier) Reset() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.since, n.byID = time.Now().Truncate(time.Millisecond), map[string]*followed{}
}

// Observe takes a new reading of a sandbox, and never waits. items may hold those of other sandboxes too.
func (n *Notifier) Observe(info record.Info, items []approvals.Item) {
	now := reading{Info: info}
	for _, item := range items {
		if item.Sandbox == info.Name && item.Question != nil {
			now.questions = append(now.questions, item)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	f := n.byID[info.ID]
	if f == nil {
		f = &followed{last: now.before(n.since), limit: rate.NewLimiter(rate.Every(interval), burst)}
		n.byID[info.ID] = f
	}
	f.unsent = slices.DeleteFunc(f.unsent, now.outdates)
	for _, event := range []*Event{now.agentEvent(f.last), now.approvalEvent(f.last.questions)} {
		if event != nil {
			f.queue(*event)
			select {
			case n.queued <- struct{}{}:
			default:
			}
		}
	}
	now.inTurn = now.isInTurn(f.last)
	f.last = now
}

// queue lets an event take the place of an older one of its sort, so that neither sort can crowd out the other.
func (f *followed) queue(event Event) {
	sameSort := func(old Event) bool { return (old.Kind == Approval) == (event.Kind == Approval) }
	if at := slices.IndexFunc(f.unsent, sameSort); at >= 0 {
		f.unsent[at] = event
	} else {
		f.unsent = append(f.unsent, event)
	}
}

// Run sends the notices one by one. When ctx ends it still tries those that are left, whatever the rate.
func (n *Notifier) Run(ctx context.Context) {
	sending, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	kill := func() { cancel(errors.New("it was killed, as its sender was ending")) }
	defer kill()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastChance, kill) })()
	for sending.Err() == nil {
		ending := ctx.Err() != nil
		event, heldBack := n.next(ending)
		if event != nil {
			n.send(sending, *event)
			continue
		}
		if ending {
			return
		}
		var retry <-chan time.Time
		if heldBack {
			retry = time.After(time.Second)
		}
		select {
		case <-n.queued:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// next takes an event that may be sent now. Otherwise it reports whether the rate holds one back.
func (n *Notifier) next(unlimited bool) (event *Event, heldBack bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range n.byID {
		if len(f.unsent) > 0 && (unlimited || f.limit.Allow()) {
			first := f.unsent[0]
			f.unsent = f.unsent[1:]
			return &first, false
		}
		heldBack = heldBack || len(f.unsent) > 0
	}
	return nil, heldBack
}
