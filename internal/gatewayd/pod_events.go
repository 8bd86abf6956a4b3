package gatewayd

import (
	"encoding/json"
	"slices"
	"sync"

	"foundry/internal/audit"
)

const (
	// maxQueued is as much as the two files of the audit log hold.
	maxQueued = 2 * audit.MaxFileSize
	maxBatch  = 1 << 20
)

// eventQueue holds a pod's audit events until the host has stored them. When it is full, the oldest go.
type eventQueue struct {
	mu sync.Mutex
	// gone counts those that came before lines.
	gone  int64
	lines []json.RawMessage
	size  int
}

func (q *eventQueue) add(event audit.Event) error {
	line, err := audit.Encode(event)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lines, q.size = append(q.lines, line), q.size+len(line)
	for q.size > maxQueued {
		q.dropFirst()
	}
	return nil
}

func (q *eventQueue) dropFirst() {
	q.size -= len(q.lines[0])
	q.lines[0] = nil
	q.lines, q.gone = q.lines[1:], q.gone+1
}

// after forgets the first stored of all events, and returns some of those that follow.
func (q *eventQueue) after(stored int64) news {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.gone < stored && len(q.lines) > 0 {
		q.dropFirst()
	}
	count := 0
	for size := 0; count < len(q.lines) && size < maxBatch; count++ {
		size += len(q.lines[count])
	}
	return news{Skipped: q.gone, Events: slices.Clone(q.lines[:count]), More: count < len(q.lines)}
}
