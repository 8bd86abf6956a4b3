package compose

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/docker/docker/client"

	"foundry/internal/backend"
	"foundry/internal/fault"
)

const (
	// connectTimeout bounds the opening of a connection to another machine.
	connectTimeout = 10 * time.Second
	// A connection counts as lost once the other machine has been silent for three probeIntervals.
	probeInterval = 5 * time.Second
	// slowFailure is how long an attempt has to take for its failure to stand, and how long it then does.
	slowFailure = 2 * time.Second
	// afterRefusal is how long a login that was refused stands, since a server locks out those who keep trying.
	afterRefusal = time.Minute
)

// link opens the connections to an engine on another machine.
type link struct {
	open func(context.Context) (net.Conn, error)
	// last spares a command that cleans up from waiting for a dead link at each of its steps.
	last atomic.Pointer[linkError]
}

// linkError is a failure of the connection, whatever the engine might have said.
type linkError struct {
	cause error
	// until is how long it stands for later attempts too.
	until time.Time
}

// Error keeps what ssh or the other machine's docker said, and leaves out commandconn's copy of the command line.
func (e *linkError) Error() string {
	if _, said, found := strings.Cut(e.cause.Error(), "stderr="); found {
		return fmt.Sprintf("%.500s", cmp.Or(strings.Join(strings.Fields(said), " "), "the connection was lost"))
	}
	return e.cause.Error()
}

func (d Driver) newLink(at backend.Endpoint) (*link, error) {
	if at.OverSSH() {
		return &link{open: func(ctx context.Context) (net.Conn, error) { return dialSSH(ctx, at, d.SocketDir) }}, nil
	}
	config, err := tlsConfig(at)
	if err != nil {
		return nil, fault.New(fault.Engine, "read Docker's certificates: %w", err).
			Hint("check DOCKER_CERT_PATH, or the Docker context")
	}
	plain := &net.Dialer{
		Timeout: connectTimeout, Control: limitSilence,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probeInterval, Interval: probeInterval, Count: 2},
	}
	dial := plain.DialContext
	if config != nil {
		// The client library would open its streams past any dialer, if it knew of the TLS.
		dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	address, err := client.ParseHostURL(at.Host)
	return &link{open: func(ctx context.Context) (net.Conn, error) { return dial(ctx, "tcp", address.Host) }}, err
}

// limitSilence covers a connection that has data under way, on which the kernel sends no keep-alive probes.
func limitSilence(_, _ string, socket syscall.RawConn) (err error) {
	unusable := socket.Control(func(fd uintptr) { err = setRetransmitLimit(int(fd), 3*probeInterval) })
	return errors.Join(unusable, err)
}

func (l *link) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if last := l.last.Load(); last != nil && time.Now().Before(last.until) {
		return nil, last
	}
	began := time.Now()
	conn, err := l.open(ctx)
	if err != nil && ctx.Err() == nil {
		return nil, l.failedToOpen(began, err)
	} else if err != nil {
		return nil, err
	}
	return &linkConn{Conn: conn, link: l, began: began}, nil
}

func (l *link) failedToOpen(began time.Time, cause error) error {
	failure := &linkError{cause: cause}
	if says(cause, loginRefused) {
		failure.until = time.Now().Add(afterRefusal)
	} else if time.Since(began) > slowFailure {
		failure.until = time.Now().Add(slowFailure)
	}
	l.last.Store(failure)
	return failure
}

// linkConn marks its failures as the link's. That ssh couldn't log in shows only at the first Read.
type linkConn struct {
	net.Conn
	link             *link
	began            time.Time
	answered, closed atomic.Bool
}

func (c *linkConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if n > 0 {
		c.answered.Store(true)
	}
	return n, c.mark(err)
}

func (c *linkConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	return n, c.mark(err)
}

func (c *linkConn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	return c.Conn.Close()
}

func (c *linkConn) mark(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF), c.closed.Load():
		return err
	case c.answered.Load():
		return &linkError{cause: err}
	}
	return c.link.failedToOpen(c.began, err)
}

// remoteFailure says why an engine on another machine gave no answer.
func remoteFailure(at backend.Endpoint, socketDir string, err error) error {
	failure := fault.New(fault.Engine, "Docker does not answer at %s: %w", at.Host, err)
	if at.OverSSH() {
		return failure.Hint("%s", loginHint(at, socketDir, err))
	}
	return failure.Hint("check the network, the engine, and the certificates in DOCKER_CERT_PATH or the Docker context")
}
