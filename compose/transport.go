package compose

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/docker/docker/api/types"

	"foundry/internal/backend"
)

// limits bound one call to the engine.
type limits struct {
	// silence is how long the engine may send nothing.
	silence time.Duration
	// reply is the most bytes that it may send.
	reply int64
}

// The limits of a question, of a change, and of a pull or build, one step of which may be long and quiet.
var (
	questionLimits = limits{silence: time.Minute, reply: 64 << 20}
	changeLimits   = limits{silence: 3 * time.Minute, reply: 64 << 20}
	imageLimits    = limits{silence: 30 * time.Minute, reply: 1 << 30}
)

type limitsKey struct{}

func withLimits(ctx context.Context, chosen limits) context.Context {
	return context.WithValue(ctx, limitsKey{}, chosen)
}

// unanswered is the cause of a call that foundry gave up on.
type unanswered struct{ waited time.Duration }

func (u unanswered) Error() string { return fmt.Sprintf("gave up after %s", u.waited) }

// ended carries the reason why a call's context or link ended through the client
// library, which takes any error but a cancellation for a failure to connect.
type ended struct{ cause error }

func (e ended) Error() string      { return e.cause.Error() }
func (ended) Is(target error) bool { return target == context.Canceled }

// call is one call to the engine, within its limits.
type call struct {
	ctx     context.Context
	limits  limits
	silence *time.Timer
	end     func()
}

func beginCall(ctx context.Context, usual limits) *call {
	c := &call{limits: usual}
	if chosen, ok := ctx.Value(limitsKey{}).(limits); ok {
		c.limits = chosen
	}
	ctx, cancel := context.WithCancelCause(ctx)
	c.ctx, c.silence = ctx, time.AfterFunc(c.limits.silence, func() { cancel(unanswered{c.limits.silence}) })
	stop := backend.OnGiveUp(ctx, func(waited time.Duration) { cancel(unanswered{waited}) })
	c.end = func() {
		stop()
		c.silence.Stop()
		cancel(nil)
	}
	return c
}

func (c *call) explain(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && c.ctx.Err() != nil {
		return ended{context.Cause(c.ctx)}
	}
	if failure, found := errors.AsType[*linkError](err); found {
		return ended{failure}
	}
	return err
}

// boundedTransport puts every request under its limits, and tells slog of it.
// Queries and bodies stay out of the log.
type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	usual := changeLimits
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		usual = questionLimits
	}
	began, c := time.Now(), beginCall(request.Context(), usual)
	response, err := t.RoundTripper.RoundTrip(request.WithContext(c.ctx))
	err = c.explain(err)
	outcome := slog.Any("error", err)
	if err == nil {
		notePodman(response)
		outcome, response.Body = slog.Int("status", response.StatusCode), &boundedReply{response.Body, c, 0}
	} else {
		c.end()
	}
	took := time.Since(began).Round(time.Millisecond)
	slog.Debug("docker", "call", request.Method+" "+request.URL.Path, outcome, "took", took)
	return response, err
}

type boundedReply struct {
	body io.ReadCloser
	call *call
	read int64
}

func (r *boundedReply) Read(buffer []byte) (int, error) {
	n, err := r.body.Read(buffer)
	r.call.silence.Reset(r.call.limits.silence)
	if r.read += int64(n); r.read > r.call.limits.reply {
		return 0, fmt.Errorf("the engine's reply is larger than %d MiB", r.call.limits.reply>>20)
	}
	return n, r.call.explain(err)
}

func (r *boundedReply) Close() error {
	defer r.call.end()
	return r.body.Close()
}

// openStream bounds a call that takes its connection over. The library makes
// those beside the transport, and heeds no context once it has connected.
func openStream(
	ctx context.Context, open func(context.Context) (types.HijackedResponse, error),
) (types.HijackedResponse, error) {
	type opened struct {
		conn types.HijackedResponse
		err  error
	}
	c, result := beginCall(ctx, questionLimits), make(chan opened)
	defer c.end()
	go func() {
		conn, err := open(c.ctx)
		select {
		case result <- opened{conn, err}:
		case <-c.ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case r := <-result:
		return r.conn, c.explain(r.err)
	case <-c.ctx.Done():
		return types.HijackedResponse{}, ended{context.Cause(c.ctx)}
	}
}
