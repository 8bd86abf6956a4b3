package kube

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"foundry/internal/backend"
)

// Connect starts a program in a pod, or a helper in a pod of its own. The cluster can't choose a program's user, so
// one that names a user runs in the relay's container, which has another than the main one.
func (c *Cluster) Connect(ctx context.Context, id backend.ID, to backend.Target) (io.ReadWriteCloser, error) {
	if id == "" && to.Helper != nil {
		return c.startHelper(ctx, to)
	}
	if err := c.checkRunning(ctx, id); err != nil {
		return nil, err
	} else if to.Helper != nil {
		return nil, refusef("on a cluster, a second container can't join a sandbox's network").
			Hint("run the command without --sandbox read-only, or in a fork")
	}
	container := mainContainer
	if to.User != "" {
		container = relayContainer
	}
	opened, err := c.api.exec(ctx, objectName(string(id)), container, to.Args, to.Stderr)
	if err != nil {
		if stopped := c.checkRunning(ctx, id); errors.Is(stopped, backend.ErrNotRunning) {
			return nil, stopped
		}
		return nil, err
	}
	return opened, nil
}

func (c *Cluster) checkRunning(ctx context.Context, id backend.ID) error {
	status, err := c.Inspect(ctx, id)
	if err == nil && (!status.Running || status.Paused) {
		return backend.ErrNotRunning
	}
	return err
}

// exec starts a program. ctx bounds only the start, and stderr may be nil.
func (a *apiClient) exec(ctx context.Context, pod, container string, args []string, stderr io.Writer) (*stream, error) {
	return a.open(ctx, podExec, pod, url.Values{"container": {container}, "command": args}, stderr)
}

func (a *apiClient) open(ctx context.Context, k kind, pod string, query url.Values, stderr io.Writer) (*stream, error) {
	query.Set("stdin", "true")
	query.Set("stdout", "true")
	query.Set("stderr", strconv.FormatBool(stderr != nil))
	r := request{verb: "create", kind: k, name: pod, query: query}
	var opened *stream
	err := a.retry(ctx, r, func(ctx context.Context, through *client) error {
		refusal := make(chan error, 1)
		executor, err := newExecutor(through, a.build(through, r).URL(), refusal)
		if err == nil {
			opened, err = startStream(ctx, executor, stderr)
		}
		if err != nil && len(refusal) > 0 {
			return <-refusal
		}
		return err
	})
	return opened, err
}

// newExecutor speaks WebSocket, or SPDY to a server that doesn't, as kubectl does. Only the first tells the
// status with which the server has refused, and that goes to refusal.
func newExecutor(through *client, address *url.URL, refusal chan<- error) (remotecommand.Executor, error) {
	webSocket, err := remotecommand.NewWebSocketExecutor(through.config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(through.config, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocket, spdy, needsSPDY(refusal))
}

func needsSPDY(refusal chan<- error) func(error) bool {
	return func(err error) bool {
		failure, notUpgraded := errors.AsType[*httpstream.UpgradeFailureError](err)
		if notUpgraded && (apierrors.IsUnauthorized(failure.Cause) || apierrors.IsForbidden(failure.Cause) ||
			apierrors.IsTooManyRequests(failure.Cause)) {
			refusal <- failure.Cause
		}
		return notUpgraded || httpstream.IsHTTPSProxyError(err)
	}
}

// stream is a program's stdin and stdout.
type stream struct {
	stdin  *io.PipeWriter
	stdout *io.PipeReader
	cancel context.CancelFunc
	// err is set once ended is closed. A stream that was dropped may have none.
	ended chan struct{}
	err   error
}

// firstRead tells when the library begins to read, which is its only sign that the stream is open.
type firstRead struct {
	io.Reader
	tell func()
}

func (f firstRead) Read(buffer []byte) (int, error) {
	f.tell()
	return f.Reader.Read(buffer)
}

func startStream(ctx context.Context, executor remotecommand.Executor, stderr io.Writer) (*stream, error) {
	input, stdin := io.Pipe()
	stdout, output := io.Pipe()
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s, open := &stream{stdin: stdin, stdout: stdout, cancel: cancel, ended: make(chan struct{})}, make(chan struct{})
	var broken error
	go func() {
		defer close(s.ended)
		defer cancel()
		s.err = executor.StreamWithContext(lasting, remotecommand.StreamOptions{
			Stdin: firstRead{input, sync.OnceFunc(func() { close(open) })}, Stdout: output, Stderr: stderr,
		})
		if _, exited := errors.AsType[exec.CodeExitError](s.err); !exited {
			broken = s.err
		}
		input.CloseWithError(cmp.Or(broken, io.ErrClosedPipe))
		output.CloseWithError(broken)
	}()
	select {
	case <-open:
		return s, nil
	case <-s.ended:
		return s, broken
	case <-ctx.Done():
		cancel()
		return nil, context.Cause(ctx)
	}
}

func (s *stream) Read(buffer []byte) (int, error) { return s.stdout.Read(buffer) }

func (s *stream) Write(data []byte) (int, error) { return s.stdin.Write(data) }

// Close ends the program's stdin, and gives that news a moment to arrive.
func (s *stream) Close() error {
	err := errors.Join(s.stdin.Close(), s.stdout.Close())
	select {
	case <-s.ended:
	case <-time.After(time.Second):
	}
	s.cancel()
	return err
}
