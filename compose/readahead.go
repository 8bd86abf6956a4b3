package compose

import (
	"bytes"
	"io"
	"time"
)

// Two seconds after a command has ended, Docker drops what it could not yet
// pass on of its output, and says nothing. So the output is read at a steady
// pace however slowly it is used, until the backlog is at its limit.
const (
	chunkSize     = 64 << 10
	easyBacklog   = 4    // chunks, read without a pause
	mostBacklog   = 2048 // chunks
	pauseForChunk = 50 * time.Millisecond
)

type readAhead struct {
	chunks chan []byte
	taken  chan struct{}
	done   chan struct{}
	rest   []byte
	err    error // set before chunks is closed
}

// newReadAhead reads source until it ends, or stop is called.
func newReadAhead(source io.Reader) *readAhead {
	r := &readAhead{chunks: make(chan []byte, mostBacklog), taken: make(chan struct{}, 1), done: make(chan struct{})}
	go r.fill(source)
	return r
}

func (r *readAhead) stop() { close(r.done) }

func (r *readAhead) fill(source io.Reader) {
	defer close(r.chunks)
	buffer := make([]byte, chunkSize)
	for r.err == nil {
		var n int
		n, r.err = source.Read(buffer)
		select {
		case r.chunks <- bytes.Clone(buffer[:n]):
			r.pause()
		case <-r.done:
			return
		}
	}
}

func (r *readAhead) pause() {
	if len(r.chunks) <= easyBacklog {
		return
	}
	for over := time.After(pauseForChunk); len(r.chunks) > easyBacklog; {
		select {
		case <-r.taken:
		case <-over:
			return
		}
	}
}

func (r *readAhead) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		var open bool
		if r.rest, open = <-r.chunks; !open {
			return 0, r.err
		}
		select {
		case r.taken <- struct{}{}:
		default:
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
