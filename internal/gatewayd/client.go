package gatewayd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/timing"
	"foundry/state"
)

// ErrNotRunning means that the sandbox has no gateway process.
var ErrNotRunning = errors.New("the sandbox's gateway is not running")

const (
	callTimeout = 10 * time.Second
	readyPoll   = 10 * time.Millisecond
)

// ReadStatus returns the gateway's status now, or ErrNotRunning.
func ReadStatus(ctx context.Context, dir string) (Status, error) {
	return call[Status](ctx, dir, "status", struct{}{})
}

// Ready is ReadStatus, but waits up to ten seconds for a gateway that has no relay at
// the moment. After any error, Stop and Start give the sandbox a fresh one.
func Ready(ctx context.Context, dir string) (Status, error) {
	for began := time.Now(); ; {
		status, err := ReadStatus(ctx, dir)
		if err != nil || status.Connected {
			return status, err
		}
		if time.Since(began) > callTimeout {
			return status, fault.New(fault.Gateway, "the gateway can't reach its sandbox").
				Hint("its log is %s", filepath.Join(dir, LogFile))
		}
		if err := timing.Sleep(ctx, readyPoll); err != nil {
			return status, err
		}
	}
}

// Refresh gives a running gateway new real values, one for each of its grants.
// One that doesn't run reads them when it starts.
func Refresh(ctx context.Context, dir string, secrets credentials.Secrets) error {
	return tellIfRunning(ctx, dir, "secrets", reveal(secrets))
}

// Exposed returns the real values of a gateway with Settings.ExposeCredentials. Any other gives none.
func Exposed(ctx context.Context, dir string) (credentials.Secrets, error) {
	values, err := call[map[string]string](ctx, dir, "exposed", struct{}{})
	return conceal(values), err
}

// tellIfRunning makes a call that has no result, and that a gateway which starts later doesn't need.
func tellIfRunning[In any](ctx context.Context, dir, name string, in In) error {
	_, err := call[struct{}](ctx, dir, name, in)
	return unlessNotRunning(err)
}

func unlessNotRunning(err error) error { return fault.OnlyIf(!errors.Is(err, ErrNotRunning), err) }

// maxAnswer bounds the answer to a call, which may come from a pod.
const maxAnswer = 8 << 20

const restartHint = "stop the sandbox and start it again"

// A dialer opens a connection for one call.
type dialer func() (net.Conn, error)

func (dial dialer) transport() *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() },
	}
}

func call[Out, In any](ctx context.Context, dir, name string, in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return decodeAnswer[Out](post(ctx, dir, name, in))
}

func decodeAnswer[Out any](body io.ReadCloser, failure error) (out Out, _ error) {
	if failure != nil {
		return out, failure
	}
	defer body.Close()
	err := json.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(&out)
	return out, err
}

var errNoAnswer = errors.New("the gateway doesn't answer")

func post[In any](ctx context.Context, dir, name string, in In) (io.ReadCloser, error) {
	body, err := postTo(ctx, func() (net.Conn, error) { return dialControl(ctx, dir) }, name, in)
	if errors.Is(err, errNoAnswer) {
		if _, alive := Alive(dir); !alive {
			return nil, ErrNotRunning
		}
	}
	return body, err
}

func postTo[In any](ctx context.Context, dial dialer, name string, in In) (io.ReadCloser, error) {
	data, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	address := "http://gateway" + controlPath(name)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := dial.transport().RoundTrip(request)
	if err != nil {
		return nil, fault.New(fault.Gateway, "%w: %w", errNoAnswer, err).Hint(restartHint)
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fault.New(fault.Gateway, "the gateway is of another version of foundry").Hint(restartHint)
	}
	reason, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return nil, errors.Join(fault.New(fault.Gateway, "%s", bytes.TrimSpace(reason)), err)
}

// dialControl waits for a gateway that has only just started, or is just ending.
func dialControl(ctx context.Context, dir string) (conn net.Conn, err error) {
	for {
		if _, alive := Alive(dir); !alive {
			return nil, ErrNotRunning
		}
		err = state.WithSocketPath(dir, socketFile, func(path string) (err error) {
			conn, err = (&net.Dialer{}).DialContext(ctx, "unix", path)
			return err
		})
		if err == nil || timing.Sleep(ctx, readyPoll) != nil {
			return conn, err
		}
	}
}
