package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"foundry/internal/fileops"
)

// In this call each input goes to the guest as a stream of frames that ends with a reply. The output comes back in
// the same way, and after it the result.
const fileOpCall call[string, none] = "file-op"

// FileOp implements fileops.Guest.
func (c *Client) FileOp(ctx context.Context, name string, inputs []fileops.Input, output, result io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var unread error
	err := fileOpCall.transfer(ctx, c, name, func(conn io.ReadWriteCloser) (err error) {
		var sending sync.WaitGroup
		defer sending.Wait()
		sending.Go(func() { unread = sendInputs(conn, inputs) })
		if _, err = io.Copy(output, &frameReader{conn: answerReader{conn}}); err == nil {
			_, err = io.Copy(result, &frameReader{conn: answerReader{conn}})
		}
		if err != nil {
			stop(err) // A guest that has failed reads no more.
		}
		return err
	})
	return cmp.Or(unread, err)
}

// answerReader reads a stream that must not end, and says what has broken if it does.
type answerReader struct{ conn io.Reader }

func (r answerReader) Read(to []byte) (int, error) {
	n, err := r.conn.Read(to)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		err = fmt.Errorf("lost the connection to the sandbox's files: %w", err)
	}
	return n, err
}

// sendInputs fails only for an input's own sake. Why the guest takes no more shows in its answer.
func sendInputs(conn io.Writer, inputs []fileops.Input) error {
	for _, input := range inputs {
		if failure, unsent := sendInPieces(conn, input); unsent != nil {
			break
		} else if failure != nil {
			return failure
		}
	}
	return nil //nolint:nilerr // See above.
}

// sendInPieces is sendFrames for a stream of which one write may be longer than a frame.
func sendInPieces(conn io.Writer, write func(io.Writer) error) (failure, unsent error) {
	return sendFrames(conn, func(to io.Writer) error { return write(pieceWriter{to}) })
}

type pieceWriter struct{ to io.Writer }

func (w pieceWriter) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, maxData) {
		if _, err := w.to.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func serveFileOp(conn io.ReadWriteCloser, name string) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	out := &lockedWriter{to: conn}
	go func() {
		defer cancel()
		keepAlive(ctx, out)
	}()
	next := func() io.Reader { return &frameReader{conn: conn} }
	var result []byte
	failure, unsent := sendInPieces(out, func(output io.Writer) (err error) {
		result, err = fileops.Serve(ctx, name, next, output)
		return err
	})
	if failure == nil && unsent == nil {
		_, unsent = sendInPieces(out, func(to io.Writer) error {
			_, err := to.Write(result)
			return err
		})
	}
	return unsent
}

// keepAlive sends empty frames, so that long work isn't taken for silence. It returns once the client is gone.
func keepAlive(ctx context.Context, conn io.Writer) {
	beat := time.NewTicker(5 * time.Second)
	defer beat.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-beat.C:
			if _, err := (dataWriter{conn}).Write(nil); err != nil {
				return
			}
		}
	}
}

type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(data)
}
