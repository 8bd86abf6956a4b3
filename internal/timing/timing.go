// Package timing records where a command's time goes. It prints nothing.
package timing

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// Span is one step. Steps overlap, so their lengths add up to more than the whole.
type Span struct {
	Name          string
	Start, Length time.Duration
}

// Recorder collects the spans of one context.
type Recorder struct {
	began time.Time
	lock  sync.Mutex
	spans []Span
}

type key struct{}

// Record returns a context whose steps are timed from now.
func Record(ctx context.Context) (context.Context, *Recorder) {
	recorder := &Recorder{began: time.Now()}
	return context.WithValue(ctx, key{}, recorder), recorder
}

// Step begins a step, and returns the function that ends it. It costs nothing
// in a context that isn't recorded.
func Step(ctx context.Context, name string) (end func()) {
	recorder, ok := ctx.Value(key{}).(*Recorder)
	if !ok {
		return func() {}
	}
	began := time.Now()
	return func() {
		recorder.lock.Lock()
		defer recorder.lock.Unlock()
		recorder.spans = append(recorder.spans, Span{name, began.Sub(recorder.began), time.Since(began)})
	}
}

// Spans returns the ended steps in the order in which they began, and the time so far.
func (r *Recorder) Spans() ([]Span, time.Duration) {
	r.lock.Lock()
	defer r.lock.Unlock()
	byStart := func(a, b Span) int { return cmp.Compare(a.Start, b.Start) }
	return slices.SortedStableFunc(slices.Values(r.spans), byStart), time.Since(r.began)
}
