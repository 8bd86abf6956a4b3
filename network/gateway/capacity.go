package gateway

import (
	"sync"
	"time"

	"foundry/internal/audit"
	"foundry/network/relay"
)

const (
	// maxExcess is how many connections past MaxConnections are being refused at once. More wait their turn.
	maxExcess = 256
	// excessLife is how long one of them has to say where it wanted to go, and to hear why it can't.
	excessLife = 5 * time.Second
)

func tooManyConnections() *refusal {
	return overLimit("too_many_connections", "more than %d connections are open", MaxConnections)
}

// takeSlot makes conn a client, or one that is only there to be refused. It returns nil if the session ends first.
func (s *session) takeSlot(conn *relay.Conn) *client {
	select {
	case s.slots <- struct{}{}:
		return newClient(conn, s.recorder, func() { <-s.slots })
	default:
	}
	select {
	case s.slots <- struct{}{}:
		return newClient(conn, s.recorder, func() { <-s.slots })
	case s.excess <- struct{}{}:
		return s.newExcess(conn)
	case <-s.ctx.Done():
		return nil
	}
}

func (s *session) newExcess(conn *relay.Conn) *client {
	free := sync.OnceFunc(func() { <-s.excess })
	var logged sync.Once
	record := func(event audit.Event) { logged.Do(func() { s.recorder.record(event, tooManyConnections()) }) }
	timer := time.AfterFunc(excessLife, func() {
		record(audit.Event{Kind: audit.Connection})
		relay.Hangup(conn)
		free()
	})
	c := newClient(conn, s.recorder, func() { timer.Stop(); free() })
	c.refuse = func(event audit.Event) *refusal {
		record(event)
		return tooManyConnections()
	}
	return c
}
