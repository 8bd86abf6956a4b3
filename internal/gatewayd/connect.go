package gatewayd

import (
	"context"
	"errors"
	"time"

	"foundry/internal/guest"
	"foundry/internal/timing"
	"foundry/network/gateway"
)

const (
	// StartTimeout is how long a new gateway waits for its container.
	StartTimeout = 3 * time.Minute
	// startAttempts is how many relays may fail before the first is ready.
	startAttempts = 5

	minRetry = 10 * time.Millisecond
	maxRetry = 2 * time.Second
)

// stayConnected serves one relay after another, until the container has stopped or ctx ends.
func (d *daemon) stayConnected(ctx context.Context, connect guest.Dialer, ready func()) error {
	var (
		since    = time.Now()
		wasReady bool
		failures int
		lastSaid string
	)
	for {
		opened, err := d.serveOne(ctx, connect, func(gateway.Addresses) {
			wasReady = true
			ready()
		})
		if !errors.Is(err, ErrStopped) {
			failures++
		}
		// A relay that keeps dying at once is not replaced ever faster.
		if opened > time.Second {
			since = time.Now()
		}
		switch {
		case err == nil, wasReady && errors.Is(err, ErrStopped):
			return nil
		case !wasReady && (failures >= startAttempts || time.Since(since) > StartTimeout):
			return err
		case err.Error() != lastSaid && !errors.Is(err, ErrStopped):
			lastSaid = err.Error()
			d.log.Printf("connecting again: %v", err)
		}
		if timing.Sleep(ctx, min(max(time.Since(since)/20, minRetry), maxRetry)) != nil {
			return nil //nolint:nilerr // The gateway was asked to end.
		}
	}
}

// serveOne returns how long the stream was open, and no error if ctx ended it.
func (d *daemon) serveOne(
	ctx context.Context, connect guest.Dialer, ready func(gateway.Addresses),
) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := connect(ctx)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = d.server.Serve(ctx, stream, ready)
	return max(time.Since(began), 1), err
}
