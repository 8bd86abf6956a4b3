package relay

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// How much of one connection each end holds for a reader that is slow. The gateway's is
// the smaller, as a sandbox can fill it on every connection, and it is the host's memory.
const (
	relayWindow   = 4 << 20
	gatewayWindow = 512 << 10
)

type yamuxEnd func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)

// Mux carries many connections over one stream.
type Mux struct {
	session *yamux.Session
	// live holds each *yamux.Stream that may have a reader.
	live sync.Map
}

// NewMux returns the gateway's end of stream. Closing stream must end a Read on it.
func NewMux(stream io.ReadWriteCloser) (*Mux, error) {
	return newMux(stream, yamux.Client, gatewayWindow)
}

// NewServerMux returns the other end.
func NewServerMux(stream io.ReadWriteCloser) (*Mux, error) {
	return newMux(stream, yamux.Server, relayWindow)
}

func newMux(stream io.ReadWriteCloser, end yamuxEnd, window uint32) (*Mux, error) {
	config := yamux.DefaultConfig()
	config.MaxStreamWindowSize = window
	// The stream is local, so its end is always seen, and pings would wake an idle machine.
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = time.Minute
	// A paused container answers no request, and that is no reason to end the others.
	config.StreamOpenTimeout = 0
	config.LogOutput = io.Discard
	m := &Mux{}
	var err error
	m.session, err = end(transport{stream, newBatcher(stream), m}, config)
	return m, err
}

// Open starts a connection.
func (m *Mux) Open() (*Conn, error) { return m.track(m.session.OpenStream()) }

// OpenGuest starts a call to the guest. A Reply is the first thing to come.
func (m *Mux) OpenGuest() (*Conn, error) {
	conn, err := m.Open()
	if err != nil {
		return nil, err
	}
	if err := Send(conn, Request{Version: Version, Op: Guest}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Ask makes a request of the relay, on a stream that stays open unless it fails.
func (m *Mux) Ask(request Request) (*Conn, Reply, error) {
	const timeout = 30 * time.Second
	conn, err := m.Open()
	if err != nil {
		return nil, Reply{}, fmt.Errorf("the relay is gone: %w", err)
	}
	request.Version = Version
	if err := errors.Join(conn.SetReadDeadline(time.Now().Add(timeout)), Send(conn, request)); err != nil {
		return nil, Reply{}, errors.Join(fmt.Errorf("the relay is gone: %w", err), conn.Close())
	}
	reply, err := Receive[Reply](conn)
	switch {
	case err != nil:
		err = fmt.Errorf("the relay didn't answer: %w", err)
	case reply.Error != "":
		err = fmt.Errorf("the relay says %.200q", reply.Error)
	default:
		return conn, reply, conn.SetReadDeadline(time.Time{})
	}
	Hangup(conn)
	return nil, reply, err
}

// Accept waits for the other end to start one.
func (m *Mux) Accept() (*Conn, error) { return m.track(m.session.AcceptStream()) }

// Streams counts the connections that either end still holds.
func (m *Mux) Streams() int { return m.session.NumStreams() }

// Closed reports whether the stream has ended.
func (m *Mux) Closed() bool { return m.session.IsClosed() }

// Close ends the stream and every connection.
func (m *Mux) Close() error { return m.session.Close() }

func (m *Mux) track(stream *yamux.Stream, err error) (*Conn, error) {
	if err != nil {
		return nil, err
	}
	m.live.Store(stream, nil)
	return &Conn{Stream: stream, mux: m}, nil
}

// transport times out every waiting call when the session ends. Those would
// otherwise spin in yamux, and starve the goroutine that is to release them.
type transport struct {
	io.ReadCloser
	*batcher
	mux *Mux
}

func (c transport) Close() error {
	c.mux.live.Range(func(stream, _ any) bool {
		// This only stores a value.
		_ = stream.(*yamux.Stream).SetDeadline(time.Now())
		return true
	})
	c.stop()
	return c.ReadCloser.Close()
}

// largestBatch is how much may wait before a writer has to.
const largestBatch = 256 << 10

// batcher joins the writes that come while its goroutine wakes or writes. yamux
// writes a header and its body apart, and each write crosses three processes of the engine's.
type batcher struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting []byte
	err     error
}

func newBatcher(to io.Writer) *batcher {
	b := &batcher{}
	b.changed.L = &b.mu
	go b.deliver(to)
	return b
}

// Write returns the failure of an earlier write, if there was one.
func (b *batcher) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil && len(b.waiting) >= largestBatch {
		b.changed.Wait()
	}
	if b.err != nil {
		return 0, b.err
	}
	b.waiting = append(b.waiting, data...)
	b.changed.Broadcast()
	return len(data), nil
}

func (b *batcher) deliver(to io.Writer) {
	for batch := b.take(nil); batch != nil; batch = b.take(batch) {
		if _, err := to.Write(batch); err != nil {
			b.fail(err)
		}
	}
}

// take swaps spare for what waits. It returns nil once the batcher has ended.
func (b *batcher) take(spare []byte) (batch []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil && len(b.waiting) == 0 {
		b.changed.Wait()
	}
	if b.err == nil {
		batch, b.waiting = b.waiting, spare[:0]
		b.changed.Broadcast()
	}
	return batch
}

// stop drops what still waits.
func (b *batcher) stop() { b.fail(net.ErrClosed) }

func (b *batcher) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = err
	}
	b.changed.Broadcast()
}
