package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// maxReplay is how much input is kept for a retry. Past it, none is offered.
	maxReplay = 10 << 20
	// A question shows this much of the input, and waits this long for it: a caller may never close the pipe.
	maxPreview  = 4 << 10
	previewWait = time.Second
)

// inputReplay gives a second attempt the input that the first has used up. A nil replay has nothing to keep.
type inputReplay struct {
	chunks   chan []byte
	closed   chan struct{}
	failure  chan error
	kept     []byte
	overflow bool
}

func newInputReplay(source io.Reader) *inputReplay {
	if file, ok := source.(*os.File); source == nil || ok && term.IsTerminal(int(file.Fd())) {
		return nil
	}
	r := &inputReplay{chunks: make(chan []byte), closed: make(chan struct{}), failure: make(chan error, 1)}
	go r.read(source)
	return r
}

func (r *inputReplay) read(source io.Reader) {
	defer close(r.chunks)
	for {
		chunk := make([]byte, 32<<10)
		n, err := source.Read(chunk)
		select {
		case r.chunks <- chunk[:n]:
		case <-r.closed:
			return
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.failure <- fmt.Errorf("read the command's input: %w", err)
			}
			return
		}
	}
}

// preview returns the start of the input, and whether more may follow. It comes before open.
func (r *inputReplay) preview(ctx context.Context) (start string, more bool) {
	if r == nil {
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, previewWait)
	defer cancel()
	for more = true; more && len(r.kept) <= maxPreview && ctx.Err() == nil; {
		var chunk []byte
		select {
		case chunk, more = <-r.chunks:
			r.kept = append(r.kept, chunk...)
		case <-ctx.Done():
		}
	}
	return string(r.kept[:min(len(r.kept), maxPreview)]), more
}

func (r *inputReplay) whole() bool { return r == nil || !r.overflow }

func (r *inputReplay) close() {
	if r != nil {
		close(r.closed)
	}
}

// open returns the input from its start, as a file that a process can inherit.
func (r *inputReplay) open() (input io.Reader, stop func() error, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	stopped, hangUp := make(chan struct{}), sync.OnceValue(writer.Close)
	fed := make(chan error, 1)
	go func() {
		r.feed(writer, stopped)
		fed <- hangUp()
	}()
	return reader, func() error {
		close(stopped)
		err := errors.Join(hangUp(), <-fed, reader.Close())
		select {
		case failure := <-r.failure:
			return errors.Join(failure, err)
		default:
			return err
		}
	}, nil
}

// feed ends at a failure to write, which only means that the command has stopped reading.
func (r *inputReplay) feed(to io.Writer, stopped <-chan struct{}) {
	for chunk, more := r.kept, true; more; {
		if _, err := to.Write(chunk); err != nil {
			return
		}
		select {
		case <-stopped:
			return
		case chunk, more = <-r.chunks:
			if r.overflow = r.overflow || len(r.kept)+len(chunk) > maxReplay; !r.overflow {
				r.kept = append(r.kept, chunk...)
			}
		}
	}
}
