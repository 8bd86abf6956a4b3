package record

import (
	"context"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
)

// connection is one attempt to reach an engine. All but began is set once done is closed.
type connection struct {
	began, ended time.Time
	done         chan struct{}
	engine       backend.Backend
	err          error
}

// stale reports whether it is time for another attempt. A failure that was long in coming stands for a moment, so that
// the steps of one command don't each wait for a dead engine.
func (c *connection) stale() bool {
	const moment = 2 * time.Second
	select {
	case <-c.done:
		return c.err != nil && (c.ended.Sub(c.began) < moment || time.Since(c.ended) > moment)
	default:
		return false
	}
}

func (host *Host) connect(ctx context.Context, endpoint backend.Endpoint) *connection {
	if host.parent != nil {
		return host.parent.connect(ctx, endpoint)
	}
	host.enginesLock.Lock()
	defer host.enginesLock.Unlock()
	if c := host.engines[endpoint]; c != nil && !c.stale() {
		return c
	}
	c := &connection{began: time.Now(), done: make(chan struct{})}
	if host.engines == nil {
		host.engines = map[backend.Endpoint]*connection{}
	}
	host.engines[endpoint] = c
	go func() {
		defer close(c.done)
		// Others may wait for it when the first caller has lost interest.
		c.engine, c.err = host.Driver.Open(context.WithoutCancel(ctx), endpoint, host.Report)
		c.ended = time.Now()
	}()
	return c
}

// EngineAt connects once to each endpoint. Those who ask at the same time share a failure.
func (host *Host) EngineAt(ctx context.Context, endpoint backend.Endpoint) (backend.Backend, error) {
	c := host.connect(ctx, endpoint)
	select {
	case <-c.done:
		return c.engine, c.err
	default:
	}
	select {
	case <-c.done:
		return c.engine, c.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// briefWait is how long a listing waits for an engine on another machine.
const briefWait = 5 * time.Second

// Briefly bounds a question to the sandbox's engine, if that is on another machine. The time that has been spent
// on connecting to it counts, so a listing waits only once, however many questions it has.
func (box *Sandbox) Briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	if !box.Docker.Remote() {
		return context.WithCancel(ctx)
	}
	c, since := box.Host.connect(ctx, box.Docker.Endpoint), time.Now()
	select {
	case <-c.done:
	default:
		since = c.began
	}
	overdue := fault.New(fault.Engine, "Docker does not answer at %s within %s", box.Docker.Host, briefWait)
	return context.WithDeadlineCause(ctx, since.Add(briefWait), overdue)
}
