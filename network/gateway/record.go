package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/network"
)

// The audit log takes this many events of each class: refusals, uses of a
// credential, and the rest. So a flood of one class hides no other.
const (
	EventsPerSecond = 100
	EventBurst      = 2000
)

// Usage is what a sandbox has used since it was made.
type Usage struct {
	// Requests counts the requests and tunnels that were let through.
	Requests      int64 `json:"requests"`
	Refusals      int64 `json:"refusals"`
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`
	// Answers counts the servers' answers, and WaitMicros sums the waits for them.
	Answers    int64 `json:"answers"`
	WaitMicros int64 `json:"wait_micros"`
	Tokens     int64 `json:"tokens"`
	// LastActive is when a byte last moved, to the second.
	LastActive time.Time `json:"last_active,omitzero"`
}

// MeanLatency is the mean wait for a server's headers, or for its connection in a tunnel.
func (u Usage) MeanLatency() time.Duration {
	return time.Duration(u.WaitMicros/max(u.Answers, 1)) * time.Microsecond
}

// recorder keeps the counters and the latest refusals, and feeds the audit log.
type recorder struct {
	before  Usage
	audit   func(audit.Event)
	changed func()
	recent  recentRefusals

	requests, refusals, sent, received atomic.Int64
	answers, waited, tokens, active    atomic.Int64

	refusalRate, credentialRate, otherRate *rate.Limiter
	dropped                                atomic.Int64
}

func newRecorder(config Config) *recorder {
	limiter := func() *rate.Limiter { return rate.NewLimiter(EventsPerSecond, EventBurst) }
	return &recorder{
		before: config.Usage, audit: config.Audit, changed: config.Changed,
		recent:      recentRefusals{list: slices.Clone(config.Refusals)},
		refusalRate: limiter(), credentialRate: limiter(), otherRate: limiter(),
	}
}

// Usage returns the counters.
func (g *Gateway) Usage() Usage {
	r := g.recorder
	usage := r.before
	usage.Requests += r.requests.Load()
	usage.Refusals += r.refusals.Load()
	usage.BytesSent += r.sent.Load()
	usage.BytesReceived += r.received.Load()
	usage.Answers += r.answers.Load()
	usage.WaitMicros += r.waited.Load()
	usage.Tokens += r.tokens.Load()
	if active := r.active.Load(); active != 0 {
		usage.LastActive = time.Unix(active, 0).UTC()
	}
	return usage
}

func (r *recorder) moved(counter *atomic.Int64, n int) {
	if n > 0 {
		counter.Add(int64(n))
		r.active.Store(time.Now().Unix())
		r.changed()
	}
}

func (r *recorder) answered(wait time.Duration) {
	r.answers.Add(1)
	r.waited.Add(wait.Microseconds())
}

func (r *recorder) allowed(event audit.Event) {
	r.requests.Add(1)
	r.log(event)
}

func (r *recorder) log(event audit.Event) {
	limiter := r.otherRate
	if event.Denied {
		limiter = r.refusalRate
	} else if len(event.Credentials) > 0 {
		limiter = r.credentialRate
	}
	if limiter.Allow() {
		r.audit(event)
	} else if r.dropped.Add(1) == 1 {
		time.AfterFunc(time.Second, r.flush)
	}
}

// flush records how many events were dropped.
func (r *recorder) flush() {
	if count := r.dropped.Swap(0); count > 0 {
		r.audit(audit.Event{Kind: audit.Dropped, Count: int(count)})
	}
}

// MaxRefusals is how many hosts' refusals are remembered.
const MaxRefusals = 256

// Refusal sums up the refusals of one host for one reason.
type Refusal struct {
	Host    string    `json:"host"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last"`
	// Rule is the allow rule that would lift it. It is empty where none can.
	Rule string `json:"rule,omitempty"`
	// By is a person or nobody if the last request waited for an answer, and otherwise empty.
	By fault.Refuser `json:"refused_by,omitempty"`
}

// recentRefusals keeps the latest refusals, newest first.
type recentRefusals struct {
	mu   sync.Mutex
	list []Refusal
}

func (r *recentRefusals) add(host string, refused *refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := Refusal{Host: fmt.Sprintf("%.253s", host), Reason: refused.reason, Rule: refused.suggestion}
	at := slices.IndexFunc(r.list, func(old Refusal) bool {
		// The ports of localhost are different servers, and where there is no rule only the message names them.
		sameServer := old.Host == entry.Host && (host != "localhost" || old.Message == refused.text())
		return sameServer && old.Reason == entry.Reason && old.Rule == entry.Rule
	})
	if at >= 0 {
		entry.Count = r.list[at].Count
		r.list = slices.Delete(r.list, at, at+1)
	}
	entry.Count, entry.Last, entry.Message, entry.By = entry.Count+1, time.Now().UTC(), refused.text(), refused.by
	r.list = slices.Insert(r.list[:min(len(r.list), MaxRefusals-1)], 0, entry)
}

// Refusals lists the latest refusals, newest first, less those that a rule has since answered.
func (g *Gateway) Refusals() []Refusal {
	recent := &g.recorder.recent
	recent.mu.Lock()
	refusals := slices.Clone(recent.list)
	recent.mu.Unlock()
	return Unanswered(refusals, g.hosts.policy.Load())
}

// Unanswered removes the refusals that a rule of policy has since answered.
func Unanswered(refusals []Refusal, policy *network.Policy) []Refusal {
	return slices.DeleteFunc(refusals, func(r Refusal) bool {
		target, err := network.ParseTarget(r.Rule, 443)
		if err != nil {
			return false
		}
		decision := policy.Connect(target)
		return decision.Verdict == network.Denied || decision.Allowed() && !decision.Inspect
	})
}

// serveRefusals shows a sandbox its own refusals. It changes nothing.
func (g *Gateway) serveRefusals(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != "/refusals" {
		http.Error(w, "foundry: there is only GET "+RefusalsURL, http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, refused := range g.Refusals() {
		fmt.Fprintf(w, "%s\t%d times\t%s\n", refused.Last.Format(time.RFC3339), refused.Count, refused.Message)
	}
}
