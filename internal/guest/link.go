package guest

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"foundry/network/relay"
)

// window is how many frames one end may send that the other hasn't used yet.
const window = 32

// link carries a command's input and output, over one connection after another. Each end keeps what it has sent until
// the other has used it, and sends that again on a new connection. So nothing is lost or doubled when a gateway
// crashes, and a reader that is slow in one direction never holds up the other.
type link struct {
	mu      sync.Mutex
	changed sync.Cond
	conn    io.ReadWriteCloser
	// conns counts the connections so far.
	conns int
	err   error

	// unused are the frames up to the number sent that await an ack.
	unused []frame
	sent   uint32
	// inbox are the frames after the number used. The other end is told of those up to toAck.
	inbox       []frame
	used, toAck uint32
}

func newLink() *link {
	l := &link{}
	l.changed.L = &l.mu
	return l
}

// when waits for ready or the link's end, and then, with the lock held, calls change if the link is ready.
func (l *link) when(ready func() bool, change func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && !ready() {
		l.changed.Wait()
	}
	if !ready() {
		return l.err
	}
	change()
	l.changed.Broadcast()
	return nil
}

func (l *link) update(change func()) { _ = l.when(func() bool { return true }, change) }

// send waits for room in the window.
func (l *link) send(kind frameKind, data []byte) error {
	return l.when(func() bool { return l.err == nil && len(l.unused) < window }, func() {
		l.sent++
		l.unused = append(l.unused, newFrame(kind, l.sent, data))
	})
}

// flush waits until the other end has used all that was sent, of which the last must be a reply.
func (l *link) flush() error { return l.when(func() bool { return len(l.unused) == 0 }, func() {}) }

// next returns the frames that have come, and only after those the reason for the link's end.
func (l *link) next() (f frame, err error) {
	err = l.when(func() bool { return len(l.inbox) > 0 }, func() {
		f, l.inbox[0] = l.inbox[0], nil
		l.inbox = l.inbox[1:]
		// Each ack wakes every process on its way, so one stands for several frames.
		if l.used++; l.used-l.toAck >= window/4 || f.kind() == replyFrame {
			l.toAck = l.used
		}
	})
	return f, err
}

// close ends the link and its connection.
func (l *link) close(cause error) {
	l.update(func() {
		l.err, l.unused = cmp.Or(l.err, cause), nil
		interrupt(l.conn)
	})
}

// carry uses conn until it fails, is replaced or the link ends. It returns the link's error, which is nil if another
// connection may follow, and how many there have been up to this one. A reply outside the link ends the link.
func (l *link) carry(conn io.ReadWriteCloser) (conns int, err error) {
	defer relay.Hangup(conn)
	l.update(func() {
		interrupt(l.conn)
		l.conns++
		l.conn, conns, err = conn, l.conns, l.err
	})
	go l.write(conn)
	for err == nil {
		f, broken := readFrame(conn)
		if broken != nil {
			break
		}
		l.update(func() { err = l.receive(f) })
	}
	l.update(func() {
		if l.conn == conn {
			l.conn = nil
		}
		l.err = cmp.Or(l.err, err)
		err = l.err
	})
	return conns, err
}

func (l *link) receive(f frame) error {
	received, acked := l.used+uint32(len(l.inbox)), l.sent-uint32(len(l.unused))
	switch number := f.number(); {
	case l.err != nil:
		return l.err
	case f.kind() == ackFrame && number <= l.sent:
		done := max(number, acked) - acked
		clear(l.unused[:done])
		l.unused = l.unused[done:]
	case number == 0:
		_, err := readReply[none](f)
		return cmp.Or(err, io.ErrUnexpectedEOF)
	case number == received+1 && len(l.inbox) < window:
		l.inbox = append(l.inbox, f)
	case number > received:
		return errors.New("a frame is out of order")
	}
	return nil
}

func (l *link) write(conn io.ReadWriteCloser) {
	var written, acked uint32
	for {
		var f frame
		_ = l.when(func() bool { return l.conn != conn || acked < l.toAck || l.unwritten(written) != nil }, func() {
			switch {
			case l.conn != conn:
			case acked < l.toAck:
				acked = l.toAck
				f = newFrame(ackFrame, acked, nil)
			default:
				f = l.unwritten(written)[0]
				written = f.number()
			}
		})
		if f == nil {
			return
		}
		// The reader still gets what came before the connection broke.
		if _, err := conn.Write(f); err != nil {
			return
		}
	}
}

// unwritten returns the unused frames after the number written, or nil.
func (l *link) unwritten(written uint32) []frame {
	if count := min(int(l.sent-written), len(l.unused)); count > 0 {
		return l.unused[len(l.unused)-count:]
	}
	return nil
}

// interrupt ends the reads and writes that wait on conn, which may be nil. Closing a relay's would leave them waiting.
func interrupt(conn io.ReadWriteCloser) {
	if timed, ok := conn.(net.Conn); ok {
		_ = timed.SetDeadline(time.Now()) // fails if it is closed
	} else if conn != nil {
		relay.Hangup(conn)
	}
}
