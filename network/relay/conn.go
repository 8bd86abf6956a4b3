package relay

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	copyBuffer = 64 << 10
	drainTime  = 5 * time.Second
)

// Conn makes a yamux stream behave like a TCP connection. A bare stream's Close
// only ends its writing, and its time-outs are fatal to crypto/tls.
type Conn struct {
	*yamux.Stream
	mux    *Mux
	closed atomic.Bool
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := c.Stream.Read(p)
	switch {
	case !errors.Is(err, yamux.ErrTimeout):
		return n, err
	case c.mux.Closed():
		return n, net.ErrClosed
	}
	return n, os.ErrDeadlineExceeded
}

// CloseWrite tells the other end that nothing more comes.
func (c *Conn) CloseWrite() error { return c.Stream.Close() }

// Close ends both directions. What still arrives is dropped for a moment, so
// that the other end isn't stuck in a write when it should notice the end.
func (c *Conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	err := errors.Join(c.Stream.Close(), c.SetReadDeadline(time.Now().Add(drainTime)))
	go func() {
		defer c.mux.live.Delete(c.Stream)
		if !c.mux.Closed() {
			_, _ = io.Copy(io.Discard, c.Stream)
		}
	}()
	return err
}

// Hangup closes a connection that has served its purpose. Closing one can
// only report that the other end went first, which changes nothing.
func Hangup(conn io.Closer) { _ = conn.Close() }

// Join copies both ways until both have ended, passing on a half-close, and
// then closes a and b. A failure in either direction ends both.
func Join(a, b io.ReadWriteCloser) {
	copyOneWay := func(to, from io.ReadWriteCloser) {
		// The wrappers hide ReadFrom and WriteTo, which would use a smaller buffer.
		_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, copyBuffer))
		if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			Hangup(a)
			Hangup(b)
		}
	}
	var other sync.WaitGroup
	other.Go(func() { copyOneWay(a, b) })
	copyOneWay(b, a)
	other.Wait()
	Hangup(a)
	Hangup(b)
}

// CloseOnce returns stream with a Close that repeats its first result. A Mux closes its stream, but drops the error.
func CloseOnce(stream io.ReadWriteCloser) io.ReadWriteCloser {
	return closedOnce{stream, sync.OnceValue(stream.Close)}
}

type closedOnce struct {
	io.ReadWriter
	close func() error
}

func (c closedOnce) Close() error { return c.close() }
