package gateway

import "sync"

// openSet holds what is under way, so that a change of rules can end it.
type openSet struct{ entries sync.Map }

type openEntry struct {
	allowed func() bool
	end     func()
}

// add calls end if ever allowed turns false before forget is called.
func (s *openSet) add(allowed func() bool, end func()) (forget func()) {
	entry := &openEntry{allowed, end}
	s.entries.Store(entry, nil)
	// The rules may have changed since the caller asked.
	entry.review()
	return func() { s.entries.Delete(entry) }
}

func (s *openSet) review() {
	for entry := range s.entries.Range {
		entry.(*openEntry).review()
	}
}

func (e *openEntry) review() {
	if !e.allowed() {
		e.end()
	}
}
