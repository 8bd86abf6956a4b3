package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"foundry/internal/fault"
	"foundry/network"
)

const (
	// HoldTimeout is how long a request waits for an answer.
	HoldTimeout = time.Minute
	// MaxHeld is how many hosts a sandbox can wait for at a time. Requests to others are refused at once.
	MaxHeld = 64
)

// Held keeps requests to unlisted hosts waiting while someone watches. It knows them by the allow rule that they need.
// A request goes on when the rules change in its favour, or at AllowOnce.
type Held struct {
	// unattended is Config.Unattended.
	unattended func(ctx context.Context, from uint16) bool

	mu       sync.Mutex
	watchers int
	byRule   map[string]*hold
	// changed is closed and replaced when anything above, or a rule, changes.
	changed chan struct{}
}

// hold is the requests that wait for one rule.
type hold struct {
	requests int
	answered chan struct{}
	// once is set before answered is closed, if they may go on.
	once *network.Rule
}

// change runs edit under the lock, and wakes all who wait.
func (h *Held) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *Held) observe() (watched bool, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.watchers > 0, h.changed
}

func (h *Held) watched() bool {
	watched, _ := h.observe()
	return watched
}

// Rules lists what the held requests wait for.
func (h *Held) Rules() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.byRule))
}

// Watch makes requests wait, until ctx ends or show fails. It calls show with Rules at once, and after each change.
func (h *Held) Watch(ctx context.Context, show func(rules []string) error) error {
	h.change(func() { h.watchers++ })
	defer h.change(func() { h.watchers-- })
	for shown := []string{""}; ctx.Err() == nil; {
		_, changed := h.observe()
		if rules := h.Rules(); !slices.Equal(rules, shown) {
			if err := show(rules); err != nil {
				return err
			}
			shown = rules
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
	return nil
}

// AllowOnce lets the requests that now wait for rule go on, and no others. It reports whether there were any.
func (h *Held) AllowOnce(rule network.Rule) bool { return h.release(rule.String(), &rule) }

// Refuse refuses the requests that now wait for rule. Later ones wait again.
func (h *Held) Refuse(rule string) { h.release(rule, nil) }

func (h *Held) release(rule string, once *network.Rule) (found bool) {
	h.change(func() {
		var waiting *hold
		if waiting, found = h.byRule[rule]; found {
			waiting.once = once
			close(waiting.answered)
			delete(h.byRule, rule)
		}
	})
	return found
}

// await returns decide's decision, after waiting if an answer could change it.
// The request goes on under the returned context, which carries what AllowOnce gave it.
// by says what a refusal is due to, if the request has waited and no rule has come to decide.
func (h *Held) await(
	ctx context.Context, from uint16, target network.Target, decide func(context.Context) network.Decision,
) (_ context.Context, decision network.Decision, by fault.Refuser) {
	decision = decide(ctx)
	if decision.Verdict != network.Unlisted || !h.watched() || h.unattended != nil && h.unattended(ctx, from) {
		return ctx, decision, ""
	}
	waiting := h.join(ruleFor(target))
	if waiting == nil {
		return ctx, decision, ""
	}
	defer h.leave(ruleFor(target), waiting)
	for timeout := time.After(HoldTimeout); ; {
		watched, changed := h.observe()
		select {
		case <-waiting.answered:
			ctx = withOnce(ctx, waiting.once)
			return ctx, decide(ctx), fault.ByPerson
		default:
		}
		if decision = decide(ctx); decision.Verdict != network.Unlisted {
			return ctx, decision, ""
		} else if !watched {
			return ctx, decision, fault.ByNobody
		}
		select {
		case <-changed:
		case <-timeout:
			return ctx, decision, fault.ByNobody
		case <-ctx.Done():
			return ctx, decision, fault.ByNobody
		}
	}
}

// join returns nil at MaxHeld.
func (h *Held) join(rule string) (waiting *hold) {
	h.change(func() {
		if h.byRule[rule] == nil && len(h.byRule) < MaxHeld {
			h.byRule[rule] = &hold{answered: make(chan struct{})}
		}
		if waiting = h.byRule[rule]; waiting != nil {
			waiting.requests++
		}
	})
	return waiting
}

func (h *Held) leave(rule string, waiting *hold) {
	h.change(func() {
		if waiting.requests--; waiting.requests == 0 && h.byRule[rule] == waiting {
			delete(h.byRule, rule)
		}
	})
}
