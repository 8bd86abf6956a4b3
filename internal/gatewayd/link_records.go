package gatewayd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/state"
)

const (
	cursorFile    = "gateway.json"
	cursorVersion = 1
)

// cursor says how many of a pod's events the audit log has. There is none once that pod has been stopped.
type cursor struct {
	Version int               `json:"version"`
	Pod     relay.Fingerprint `json:"pod"`
	Events  int64             `json:"events"`
}

// records are the host's copy of a remote gateway's audit events and counters.
type records struct {
	dir     string
	changed func()

	// copying is held during a whole exchange with the pod, and guards cursor.
	copying sync.Mutex
	cursor  cursor

	mu       sync.Mutex
	activity Activity
}

// follow makes pod the one whose records are copied. If another was never stopped, the log says what is missing.
func (r *records) follow(pod relay.Fingerprint) (err error) {
	r.copying.Lock()
	defer r.copying.Unlock()
	r.cursor, err = state.ReadJSONOr(filepath.Join(r.dir, cursorFile), cursorVersion, cursor{})
	if err != nil || r.cursor.Pod == pod {
		return err
	}
	if r.cursor.Pod != "" {
		const lost = "the gateway's pod was lost, with the events that this machine had not yet copied"
		if err := audit.Append(r.dir, audit.Event{Kind: audit.Dropped, Detail: lost}); err != nil {
			return err
		}
	}
	return r.save(cursor{cursorVersion, pod, 0})
}

func (r *records) save(next cursor) error {
	r.cursor = next
	return state.WriteJSON(filepath.Join(r.dir, cursorFile), next)
}

// catchUp copies all that is new, and returns the pod's last word.
func (r *records) catchUp(ctx context.Context, pod peer) (n news, err error) {
	// More than a whole queue would come only from a pod that has no end of it.
	const mostBatches = 2 * maxQueued / maxBatch
	r.copying.Lock()
	defer r.copying.Unlock()
	for range mostBatches {
		if n, err = ask[news](ctx, pod, "sync", r.cursor.Events); err != nil {
			return n, err
		}
		if err := r.store(n); err != nil || !n.More {
			return n, err
		}
	}
	return n, nil
}

// store writes the events before the cursor, so a kill may double some, and loses none.
func (r *records) store(n news) error {
	r.mu.Lock()
	if n.Started {
		if r.activity.Usage != n.Activity.Usage {
			defer r.changed()
		}
		r.activity = n.Activity
	}
	r.mu.Unlock()
	next := r.cursor
	if missed := n.Skipped - next.Events; missed > 0 {
		const full = "the gateway's pod had no room for these while this machine was away"
		if err := audit.Append(r.dir, audit.Event{Kind: audit.Dropped, Count: int(missed), Detail: full}); err != nil {
			return err
		}
	}
	for _, line := range n.Events {
		var event audit.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("read an audit event: %w", err)
		}
		if err := audit.Append(r.dir, event); err != nil {
			return err
		}
	}
	if next.Events = n.Skipped + int64(len(n.Events)); next == r.cursor {
		return nil
	}
	return r.save(next)
}

func (r *records) last() Activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.activity
}

// Usage implements server.
func (r *records) Usage() gateway.Usage { return r.last().Usage }

// Refusals implements server.
func (r *records) Refusals() []gateway.Refusal { return slices.Clone(r.last().Refusals) }

// Finish ends the network of a sandbox whose remote gateway is about to be stopped, and copies that gateway's last
// records. The link must have been stopped.
func Finish(ctx context.Context, dir string, dial PodDialer) error {
	ca, caErr := credentials.LoadCA(dir)
	stored, unread := readUsage(dir)
	if err := errors.Join(caErr, unread); err != nil {
		return err
	}
	pod, key, err := dialPod(ctx, dial, ca)
	if err != nil {
		return err
	}
	defer relay.Hangup(pod)
	r := records{dir: dir, activity: stored, changed: func() {}}
	if err := errors.Join(tell(ctx, pod, "connect", relayAddress{}), r.follow(key)); err != nil {
		return err
	}
	if _, err := r.catchUp(ctx, pod); err != nil {
		return err
	}
	counters := storedUsage{usageVersion, Activity{Usage: r.Usage(), Refusals: r.Refusals()}}
	if err := state.WriteJSON(filepath.Join(dir, UsageFile), counters); err != nil {
		return err
	}
	return os.Remove(filepath.Join(dir, cursorFile))
}
