package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"foundry/network/relay"
)

const (
	// callTimeout bounds every call but a command.
	callTimeout = 20 * time.Second
	// gatewayTimeout is how long the greeting may take through the gateway, and
	// pauseCheckDelay how long before the client asks whether the container is paused.
	gatewayTimeout  = 10 * time.Second
	pauseCheckDelay = 100 * time.Millisecond
)

var (
	// ErrNoAnswer is in the error of a call that ran out of time.
	ErrNoAnswer = errors.New("gave no answer")
	// ErrUnreachable is in the error of a call that was never sent, and so can be made again.
	ErrUnreachable = errors.New("can't reach the guest")
	errOutdated    = errors.New("the container has no guest of this version")
)

// Dialer opens a stream. Its context bounds only the opening.
type Dialer func(context.Context) (io.ReadWriteCloser, error)

// Client calls the guest of one container. It connects at its first call, may be used concurrently, and must be closed.
type Client struct {
	// Gateway, if set, opens one call over the stream that the gateway has, which is much quicker than Connect.
	Gateway Dialer
	// Connect starts a relay, or a guest on stdio.
	Connect Dialer
	// Outdated, if set, is told that Connect leads to no guest of this version, and should change that.
	Outdated func(context.Context) error
	// Paused, if set, says whether the container is paused, and so can't answer for now.
	Paused func(context.Context) bool

	mu  sync.Mutex
	mux *relay.Mux
	// closers are all that lasts as long as the client.
	closers []func() error
}

// Close ends the connection, and removes the client's temporary folders.
func (c *Client) Close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, end := range c.closers {
		err = errors.Join(err, end())
	}
	c.mux, c.closers = nil, nil
	return err
}

func (c *Client) paused(ctx context.Context) bool { return c.Paused != nil && c.Paused(ctx) }

// open returns a stream on which the guest has greeted.
func (c *Client) open(ctx context.Context) (conn io.ReadWriteCloser, err error) {
	c.mu.Lock()
	connected := c.mux != nil && !c.mux.Closed()
	c.mu.Unlock()
	if c.Gateway != nil && !connected {
		// Whatever is wrong with the gateway, Connect may still work.
		if conn, err = c.openByGateway(ctx); err == nil {
			return conn, nil
		}
	}
	conn, err = c.openDirectly(ctx)
	if errors.Is(err, errOutdated) && c.Outdated != nil {
		if err = c.Outdated(ctx); err == nil {
			conn, err = c.openDirectly(ctx)
		}
	}
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, unreachable{err}
	}
	return conn, nil
}

// unreachable keeps the words of its cause, which are often the back end's.
type unreachable struct{ error }

func (u unreachable) Unwrap() []error { return []error{u.error, ErrUnreachable} }

func (c *Client) openByGateway(ctx context.Context) (io.ReadWriteCloser, error) {
	ctx, giveUp := context.WithTimeout(ctx, gatewayTimeout)
	defer giveUp()
	defer time.AfterFunc(pauseCheckDelay, func() {
		if c.paused(ctx) {
			giveUp()
		}
	}).Stop()
	conn, err := c.Gateway(ctx)
	if err != nil {
		return nil, err
	}
	return conn, awaitGreeting(ctx, conn)
}

func (c *Client) openDirectly(ctx context.Context) (io.ReadWriteCloser, error) {
	mux, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := mux.OpenGuest()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	ctx, cancel := withCallTimeout(ctx)
	defer cancel()
	if err = awaitGreeting(ctx, conn); errors.Is(err, errOutdated) {
		relay.Hangup(mux)
	}
	return conn, err
}

func (c *Client) connect(ctx context.Context) (*relay.Mux, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mux != nil && !c.mux.Closed() {
		return c.mux, nil
	}
	stream, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	once := relay.CloseOnce(stream)
	c.closers = append(c.closers, once.Close)
	c.mux, err = relay.NewMux(once)
	return c.mux, err
}

// awaitGreeting closes conn if it fails.
func awaitGreeting(ctx context.Context, conn io.ReadWriteCloser) error {
	var greeting relay.Reply
	err := interruptible(ctx, conn, func() (err error) {
		greeting, err = relay.Receive[relay.Reply](conn)
		return err
	})
	switch {
	case err != nil:
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	case greeting.Guest == Version && greeting.Error == "":
		return nil
	case greeting.Guest == Version:
		err = fmt.Errorf("%w: %.200q", ErrUnreachable, greeting.Error)
	default:
		err = errOutdated
	}
	relay.Hangup(conn)
	return err
}

// interruptible runs use, and interrupts conn if ctx ends first.
func interruptible(ctx context.Context, conn io.ReadWriteCloser, use func() error) error {
	stop := context.AfterFunc(ctx, func() { interrupt(conn) })
	if err := use(); stop() {
		return err
	}
	return context.Cause(ctx)
}

func withCallTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("the sandbox %w within %s", ErrNoAnswer, callTimeout))
}

// call names a request, and ties it to the types of its input and its result.
type call[In, Out any] string

type none struct{}

// do makes the call.
func (name call[In, Out]) do(ctx context.Context, c *Client, in In) (Out, error) {
	out, conn, err := name.begin(ctx, c, in, nil)
	if err == nil {
		relay.Hangup(conn)
	}
	return out, err
}

// begin makes the call, gives body the data that precedes the reply, and leaves the stream open unless it fails.
func (name call[In, Out]) begin(
	ctx context.Context, c *Client, in In, body io.Writer,
) (out Out, conn io.ReadWriteCloser, err error) {
	if conn, err = c.open(ctx); err != nil {
		return out, nil, err
	}
	ctx, cancel := withCallTimeout(ctx)
	defer cancel()
	err = interruptible(ctx, conn, func() error {
		err := writeMessage(conn, requestFrame, request[In]{string(name), in})
		for err == nil {
			var f frame
			if f, err = readFrame(conn); err == nil && f.kind() == replyFrame {
				out, err = readReply[Out](f)
				return err
			} else if err == nil {
				_, err = cmp.Or(body, io.Discard).Write(f.data())
			}
		}
		return fmt.Errorf("call the guest: %w", err)
	})
	if err != nil {
		relay.Hangup(conn)
	}
	return out, conn, err
}
