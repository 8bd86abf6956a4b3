package gatewayd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"foundry/network"
	"foundry/network/relay"
	"foundry/state"
)

// controlVersion starts each path of the control protocol, which is JSON over HTTP. A gateway runs on while
// foundry is upgraded, so within a version calls and fields are only added, and keep their spelling.
const controlVersion = 1

// Status is what a running gateway says of itself.
type Status struct {
	PID int `json:"pid"`
	// Connected is false while it has no relay.
	Connected bool `json:"connected"`
	Activity
}

func controlPath(name string) string { return fmt.Sprintf("/v%d/%s", controlVersion, name) }

func (d *daemon) serveControl() (stop func() error, err error) {
	if err := os.Remove(d.path(socketFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var listener *net.UnixListener
	err = state.WithSocketPath(d.dir, socketFile, func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the control socket: %w", err)
	}
	// By then the path may lead elsewhere.
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(d.path(socketFile), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: d.controlCalls(), ReadHeaderTimeout: time.Minute, ErrorLog: d.log}
	go func() {
		if err := server.Serve(retrying(listener, d.log)); !errors.Is(err, http.ErrServerClosed) {
			d.log.Printf("the control socket failed: %v", err)
		}
	}()
	return func() error {
		err := server.Close()
		if d.ownsFolder() {
			err = errors.Join(err, os.RemoveAll(d.path(socketFile)))
		}
		return err
	}, nil
}

type calls struct {
	*http.ServeMux
	log *log.Logger
}

type none = struct{}

func (d *daemon) controlCalls() http.Handler {
	mux := calls{http.NewServeMux(), d.log}
	handle(mux, "add-port", d.ports.add)
	handle(mux, "remove-port", func(host uint16) (none, error) { return none{}, d.ports.remove(host) })
	mux.HandleFunc("POST "+controlPath(guestCall), d.serveGuest)
	if link, remote := d.server.(*link); remote {
		link.answer(mux)
		return mux
	}
	handle(mux, "status", func(none) (Status, error) {
		activity := d.activity()
		activity.Waiting = d.gateway.Held.Rules()
		return Status{os.Getpid(), d.gateway.Connected(), activity}, nil
	})
	handle(mux, "reload", func(none) (none, error) { return none{}, d.reload() })
	handle(mux, "secrets", func(values map[string]string) (none, error) {
		return none{}, d.gateway.SetSecrets(conceal(values))
	})
	d.answer(mux)
	return mux
}

// answer serves the calls that are the same wherever the gateway runs.
func (d *daemon) answer(mux calls) {
	held := &d.gateway.Held
	handle(mux, "exposed", func(none) (map[string]string, error) { return reveal(d.gateway.Exposed()), nil })
	handleStream(mux, "lend", d.allowWhileConnected)
	handle(mux, "take-back", func(id string) (none, error) { return none{}, d.revoke(id) })
	handleStream(mux, "watch", func(ctx context.Context, _ none, send func([]string) error) error {
		return held.Watch(ctx, send)
	})
	handle(mux, "allow-once", func(rule network.Rule) (bool, error) { return held.AllowOnce(rule), nil })
	handle(mux, "dismiss", func(rule string) (none, error) {
		held.Refuse(rule)
		return none{}, nil
	})
}

// handle serves a call that has one result.
func handle[In, Out any](mux calls, name string, serve func(In) (Out, error)) {
	handleStream(mux, name, func(_ context.Context, in In, send func(Out) error) error {
		out, err := serve(in)
		if err != nil {
			return err
		}
		return send(out)
	})
}

// handleStream serves a call that goes on until its client leaves. An error after the first result can only be logged.
func handleStream[In, Out any](mux calls, name string, serve func(context.Context, In, func(Out) error) error) {
	mux.HandleFunc("POST "+controlPath(name), func(w http.ResponseWriter, r *http.Request) {
		var in In
		var begun bool
		// The server notices that a client has left only once it has read the whole request.
		body, err := io.ReadAll(r.Body)
		if err = errors.Join(err, json.Unmarshal(body, &in)); err == nil {
			err = serve(r.Context(), in, func(out Out) error {
				begun = true
				return errors.Join(json.NewEncoder(w).Encode(out), http.NewResponseController(w).Flush())
			})
		}
		if err != nil && begun {
			mux.log.Printf("the call %s: %v", name, err)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		}
	})
}

const guestCall = "guest"

// DialGuest starts a call to the sandbox's guest, over the stream that the gateway has open.
func DialGuest(ctx context.Context, dir string) (io.ReadWriteCloser, error) {
	body, err := post(ctx, dir, guestCall, struct{}{})
	if err != nil {
		return nil, err
	}
	if conn, switched := body.(io.ReadWriteCloser); switched {
		return conn, nil
	}
	return nil, errors.Join(errors.New("the gateway gave no stream"), body.Close())
}

// serveGuest joins its caller to the guest. The gateway reads nothing of what passes.
func (d *daemon) serveGuest(w http.ResponseWriter, r *http.Request) {
	guest, err := d.server.DialGuest()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer relay.Hangup(guest)
	// A caller sends nothing more until the guest has greeted, so no byte stays in the server's buffer.
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return
	}
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// If this fails, so does the first copy.
	_, _ = io.WriteString(caller, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: guest\r\n\r\n")
	relay.Join(caller, guest)
}
