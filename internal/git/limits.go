package git

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"foundry/internal/fault"
)

const (
	// defaultTimeout leaves time to check out or repack a very large repository.
	defaultTimeout = 30 * time.Minute
	largestStderr  = 64 << 10
	// LargestOutput holds the listing of about a million files.
	LargestOutput = 128 << 20
	// MostMemory is what one git may use in foundry's own repositories.
	MostMemory = 2 << 30
	// StreamBigFiles has git stream a larger file and take it for binary, where it would otherwise load it.
	StreamBigFiles = "core.bigFileThreshold=128m"
)

func withTimeout(ctx context.Context, limit time.Duration, verb string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fault.New(fault.Git, "git %s did not finish within %s", verb, limit))
}

// capOutput hands run a writer that passes up to limit bytes on, and a context that ends at that limit.
func capOutput(
	ctx context.Context, to io.Writer, limit int, verb string, run func(context.Context, io.Writer) error,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return run(ctx, &cappedWriter{to: to, verb: verb, limit: limit, cancel: cancel})
}

type cappedWriter struct {
	to             io.Writer
	verb           string
	written, limit int
	cancel         context.CancelCauseFunc
}

func (c *cappedWriter) Write(chunk []byte) (int, error) {
	if c.written += len(chunk); c.written > c.limit {
		err := fault.New(fault.Git, "git %s printed more than the limit of %d MiB", c.verb, c.limit>>20)
		c.cancel(err)
		return 0, err
	}
	return c.to.Write(chunk)
}

// tail keeps the end of git's stderr, where it says what went wrong.
type tail []byte

func (t *tail) Write(chunk []byte) (int, error) {
	*t = append(*t, chunk...)
	*t = (*t)[max(0, len(*t)-largestStderr):]
	return len(chunk), nil
}

type writerFunc func([]byte)

func (f writerFunc) Write(chunk []byte) (int, error) {
	f(chunk)
	return len(chunk), nil
}

// Connect pipes produce into consume, and returns the failure that came first.
func Connect(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(w)
		produced <- err
		w.CloseWithError(err)
	}()
	err := consume(r)
	select {
	case early := <-produced:
		return cmp.Or(early, err)
	default:
	}
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	r.CloseWithError(err)
	if late := <-produced; err == nil || errors.Is(err, late) {
		return late
	}
	return err
}
