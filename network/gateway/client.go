package gateway

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/relay"
)

// client is a connection from the sandbox. It counts its bytes, and can take
// back what was read too early.
type client struct {
	*relay.Conn
	recorder *recorder
	release  func()
	unread   []byte
	// refuse is set on a connection past MaxConnections. It logs that, once it is known where the client wanted to go.
	refuse func(audit.Event) *refusal

	// target is where the connection leads, once that is fixed. Without one, each request names its own.
	target network.Target
	// once is the rule that Held.AllowOnce gave this connection, and so the requests in it.
	once *network.Rule
	// unlisted is a tunnel that no rule allows, and that is open only so that a start-up call can be told from others.
	unlisted bool
	// port is set on the transparent path, where only the port is known at first.
	port uint16
	// from is the port that it comes from, or zero if the relay doesn't say.
	from uint16
}

func newClient(conn *relay.Conn, recorder *recorder, release func()) *client {
	return &client{Conn: conn, recorder: recorder, release: sync.OnceFunc(release)}
}

func (c *client) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p)
	c.recorder.moved(&c.recorder.sent, n)
	return n, err
}

func (c *client) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.recorder.moved(&c.recorder.received, n)
	return n, err
}

func (c *client) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *client) putBack(data []byte) { c.unread = append(append([]byte(nil), data...), c.unread...) }

// peek returns the next byte, and leaves it to be read.
func (c *client) peek() (byte, error) {
	buffer := make([]byte, 1)
	if _, err := io.ReadFull(c, buffer); err != nil {
		return 0, err
	}
	c.putBack(buffer)
	return buffer[0], nil
}

// limitGreeting limits the wait for a greeting, and clearDeadline lifts that.
// A stream's deadline can't fail to be set.
func (c *client) limitGreeting() { _ = c.SetReadDeadline(time.Now().Add(greetingTimeout)) }
func (c *client) clearDeadline() { _ = c.SetReadDeadline(time.Time{}) }

type clientKey struct{}

func withClient(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(withOnce(ctx, conn.(*client).once), clientKey{}, conn)
}

// clientOf works on the context of every request that the session's server makes.
func clientOf(ctx context.Context) *client { return ctx.Value(clientKey{}).(*client) }

// handoff is a listener whose connections are given to it.
type handoff struct {
	conns chan net.Conn
	done  chan struct{}
	once  sync.Once
}

func newHandoff() *handoff { return &handoff{conns: make(chan net.Conn), done: make(chan struct{})} }

func (h *handoff) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.done:
		relay.Hangup(conn)
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.done:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.done) })
	return nil
}

func (*handoff) Addr() net.Addr { return &net.UnixAddr{Net: "relay"} }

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
