package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"foundry/network"
)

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
		return old.Host == entry.Host && old.Reason == entry.Reason && old.Rule == entry.Rule
	})
	if at >= 0 {
		entry.Count = r.list[at].Count
		r.list = slices.Delete(r.list, at, at+1)
	}
	entry.Count, entry.Last, entry.Message = entry.Count+1, time.Now().UTC(), refused.text()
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

// serveRefusals is all that a sandbox can ask of the gateway itself. It changes nothing.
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
