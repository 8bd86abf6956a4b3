package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"foundry/internal/audit"
	"foundry/network"
)

const (
	// ApprovalWait is how long a request waits for a watcher's answer.
	ApprovalWait = time.Minute
	// MaxRefusals is how many hosts' refusals are remembered.
	MaxRefusals = 256
)

// Refusal sums up the refusals of one host for one reason.
type Refusal struct {
	Host    string    `json:"host"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last"`
	// Rule is the allow rule that would lift it. It is empty where none can.
	Rule string `json:"rule,omitempty"`
}

// desk keeps the refusals, and the requests that wait for an answer.
type desk struct {
	mu       sync.Mutex
	refusals []Refusal // oldest first
	watchers int
	waiting  map[string]*question
	// changed is closed when anything above, or a rule, changes.
	changed chan struct{}
}

type question struct {
	askers    int
	dismissed chan struct{}
}

func (d *desk) note(event audit.Event, refused *refusal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	entry := Refusal{Host: fmt.Sprintf("%.253s", event.Host), Reason: refused.reason, Rule: refused.suggestion}
	at := slices.IndexFunc(d.refusals, func(r Refusal) bool {
		return r.Host == entry.Host && r.Reason == entry.Reason && r.Rule == entry.Rule
	})
	if at >= 0 {
		entry = d.refusals[at]
		d.refusals = slices.Delete(d.refusals, at, at+1)
	} else if len(d.refusals) >= MaxRefusals {
		d.refusals = slices.Delete(d.refusals, 0, 1)
	}
	entry.Count, entry.Last, entry.Message = entry.Count+1, time.Now().UTC(), refused.text()
	d.refusals = append(d.refusals, entry)
}

// Refusals lists the latest refusals, newest first, less those that a rule has since settled.
func (g *Gateway) Refusals() []Refusal {
	g.desk.mu.Lock()
	refusals := slices.Clone(g.desk.refusals)
	g.desk.mu.Unlock()
	slices.Reverse(refusals)
	return Unsettled(refusals, g.policy.Load())
}

// Unsettled removes the refusals that a rule of policy has since answered.
func Unsettled(refusals []Refusal, policy *network.Policy) []Refusal {
	return slices.DeleteFunc(refusals, func(r Refusal) bool {
		target, err := network.ParseTarget(r.Rule, 443)
		if err != nil {
			return false
		}
		decision := policy.Connect(target)
		return decision.Verdict == network.Denied || decision.Allowed() && !decision.Inspect
	})
}

// serveOwn is all that a sandbox can ask of the gateway itself. It changes nothing.
func (g *Gateway) serveOwn(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != "/refusals" {
		http.Error(w, "foundry: there is only GET "+RefusalsURL, http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, refused := range g.Refusals() {
		fmt.Fprintf(w, "%s\t%d times\t%s\n", refused.Last.Format(time.RFC3339), refused.Count, refused.Message)
	}
}

func (d *desk) watched() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.watchers > 0
}

// change runs edit under the lock, and wakes all who wait.
func (d *desk) change(edit func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit()
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

func (d *desk) wake() { d.change(func() {}) }

// observe returns the rules that are asked for, and a channel that closes at the next change.
func (d *desk) observe() (asked []string, changed <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.changed == nil {
		d.changed = make(chan struct{})
	}
	for rule := range d.waiting {
		asked = append(asked, rule)
	}
	slices.Sort(asked)
	return asked, d.changed
}

// Waiting lists the allow rules that requests are held for. Unlike Watch, it holds none up.
func (g *Gateway) Waiting() []string {
	asked, _ := g.desk.observe()
	return asked
}

// Watch makes requests to unlisted hosts wait, until ctx ends or show fails.
// It calls show with the allow rules that would let them go on: at once, and
// after each change. SetRules or Dismiss answers them.
func (g *Gateway) Watch(ctx context.Context, show func(asked []string) error) error {
	d := &g.desk
	d.change(func() { d.watchers++ })
	defer d.change(func() { d.watchers-- })
	shown := []string{""}
	for {
		asked, changed := d.observe()
		if !slices.Equal(asked, shown) {
			if err := show(asked); err != nil {
				return err
			}
		}
		shown = asked
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}

// Dismiss refuses the requests that wait for rule now. Later ones ask again.
func (g *Gateway) Dismiss(rule string) {
	g.desk.change(func() {
		if q := g.desk.waiting[rule]; q != nil {
			close(q.dismissed)
			delete(g.desk.waiting, rule)
		}
	})
}

// await returns decide's decision, after waiting for a watcher if that could change it.
func (g *Gateway) await(ctx context.Context, target network.Target, decide func() network.Decision) network.Decision {
	if decision := decide(); decision.Verdict != network.Unlisted || !g.desk.watched() {
		return decision
	}
	dismissed, withdraw := g.desk.ask(ruleFor(target))
	defer withdraw()
	ctx, cancel := context.WithTimeout(ctx, ApprovalWait)
	defer cancel()
	for {
		_, changed := g.desk.observe()
		decision := decide()
		if decision.Verdict != network.Unlisted || !g.desk.watched() {
			return decision
		}
		select {
		case <-changed:
		case <-dismissed:
			return decision
		case <-ctx.Done():
			return decision
		}
	}
}

func (d *desk) ask(rule string) (dismissed <-chan struct{}, withdraw func()) {
	var q *question
	d.change(func() {
		if d.waiting == nil {
			d.waiting = map[string]*question{}
		}
		if q = d.waiting[rule]; q == nil {
			q = &question{dismissed: make(chan struct{})}
			d.waiting[rule] = q
		}
		q.askers++
	})
	return q.dismissed, func() {
		d.change(func() {
			if q.askers--; q.askers == 0 && d.waiting[rule] == q {
				delete(d.waiting, rule)
			}
		})
	}
}
