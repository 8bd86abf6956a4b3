package gatewayd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"time"

	"foundry/state"
)

const (
	// controlVersion starts each path of the control protocol, which is JSON
	// over HTTP. Within a version, calls and fields are only added.
	controlVersion = 1
)

// Status is what a running gateway says of itself.
type Status struct {
	PID int `json:"pid"`
	// Connected is false while it has no relay.
	Connected bool `json:"connected"`
	// Waiting has the allow rules that requests are held for.
	Waiting []string `json:"waiting,omitempty"`
	Activity
}

func controlPath(name string) string { return fmt.Sprintf("/v%d/%s", controlVersion, name) }

func (d *daemon) serveControl() (io.Closer, error) {
	if err := os.Remove(d.path(socketFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var listener *net.UnixListener
	err := withSocketPath(d.dir, func(path string) (err error) {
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
		if err := server.Serve(d.retrying(listener)); !errors.Is(err, http.ErrServerClosed) {
			d.log.Printf("the control socket failed: %v", err)
		}
	}()
	return controlSocket{d, server}, nil
}

type controlSocket struct {
	daemon *daemon
	server *http.Server
}

func (c controlSocket) Close() error {
	err := c.server.Close()
	if c.daemon.ownsFolder() {
		err = errors.Join(err, os.RemoveAll(c.daemon.path(socketFile)))
	}
	return err
}

func (d *daemon) controlCalls() http.Handler {
	mux := http.NewServeMux()
	d.serveLoans(mux)
	handle(mux, "status", func(struct{}) (Status, error) {
		return Status{os.Getpid(), d.gateway.Connected(), d.gateway.Held.Rules(), d.activity()}, nil
	})
	handle(mux, "reload", func(struct{}) (struct{}, error) { return struct{}{}, d.reload() })
	handle(mux, "secrets", func(values map[string]string) (struct{}, error) {
		return struct{}{}, d.gateway.SetSecrets(conceal(values))
	})
	handle(mux, "exposed", func(struct{}) (map[string]string, error) { return reveal(d.gateway.Exposed()), nil })
	handle(mux, "add-port", d.addPort)
	handle(mux, "remove-port", func(host uint16) (struct{}, error) { return struct{}{}, d.removePort(host) })
	handle(mux, "dismiss", func(rule string) (struct{}, error) {
		d.gateway.Held.Refuse(rule)
		return struct{}{}, nil
	})
	mux.HandleFunc("POST "+controlPath("watch"), func(w http.ResponseWriter, r *http.Request) {
		// The server notices that a client has left only once it has read the request.
		_, err := io.Copy(io.Discard, r.Body)
		if err == nil {
			err = d.gateway.Held.Watch(r.Context(), func(asked []string) error {
				return errors.Join(json.NewEncoder(w).Encode(asked), http.NewResponseController(w).Flush())
			})
		}
		if err != nil {
			d.log.Printf("a watcher left: %v", err)
		}
	})
	return mux
}

func handle[In, Out any](mux *http.ServeMux, name string, serve func(In) (Out, error)) {
	mux.HandleFunc("POST "+controlPath(name), func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.NewDecoder(r.Body).Decode(&in)
		if err == nil {
			out, err = serve(in)
		}
		if err == nil {
			err = json.NewEncoder(w).Encode(out)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		}
	})
}

func withSocketPath(dir string, use func(path string) error) error {
	return state.WithSocketPath(dir, socketFile, use)
}
