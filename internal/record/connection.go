package record

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/safefs"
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
	return !c.pending() && c.err != nil && (c.ended.Sub(c.began) < moment || time.Since(c.ended) > moment)
}

func (c *connection) pending() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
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
		if c.err == nil && endpoint.Remote() {
			host.noteSilence(endpoint, false)
		}
	}()
	return c
}

// EngineAt connects once to each endpoint. Those who ask at the same time share a failure.
func (host *Host) EngineAt(ctx context.Context, endpoint backend.Endpoint) (backend.Backend, error) {
	c := host.connect(ctx, endpoint)
	if !c.pending() {
		return c.engine, c.err
	}
	select {
	case <-c.done:
		return c.engine, c.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

const (
	// briefWait is how long a listing waits for an engine on another machine. Once that has been in vain, listings
	// wait only silentWait, until the engine answers anyone or silentFor has passed.
	briefWait  = 5 * time.Second
	silentWait = time.Second
	silentFor  = 10 * time.Minute
)

// silenceMark is an empty file in the cache, whose time is when a listing last waited for an engine in vain.
func (host *Host) silenceMark(at backend.Endpoint) string {
	return host.Home.Cache("silent", fmt.Sprintf("%.8x", sha256.Sum256([]byte(at.Host))))
}

func (host *Host) noteSilence(at backend.Endpoint, silent bool) {
	dir, mark := safefs.Split(host.silenceMark(at))
	var err error
	if silent {
		err = errors.Join(dir.Make(0o700), dir.WriteFile(mark, nil, 0o600))
	} else {
		err = safefs.IgnoreMissing(dir.RemoveAll(mark))
	}
	if err != nil {
		host.Report.Warn("can't note whether %s answers: %v", at.Host, err)
	}
}

// Briefly bounds a question to the sandbox's engine, if that is on another machine. The time that has been spent
// on connecting to it counts, so a listing waits only once, however many questions it has.
func (box *Sandbox) Briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	host, at := box.Host, box.Docker.Endpoint
	if !at.Remote() {
		return context.WithCancel(ctx)
	}
	c, since, wait := host.connect(ctx, at), time.Now(), briefWait
	if c.pending() {
		since = c.began
		if time.Since(ModifiedAfter(time.Time{}, host.silenceMark(at))) < silentFor {
			wait = silentWait
		}
	}
	overdue := fault.New(fault.Engine, "%s does not answer at %s within %s", at.Product(), at.Host, wait)
	ctx, cancel := context.WithDeadlineCause(ctx, since.Add(wait), overdue)
	return ctx, func() {
		cancel()
		// A short wait must not renew the mark, or an engine that is merely slow would stay unknown.
		if wait == briefWait && c.pending() && errors.Is(context.Cause(ctx), overdue) {
			host.noteSilence(at, true)
		}
	}
}
