package relay

import (
	"io"
	"net"
	"sync"
)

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
