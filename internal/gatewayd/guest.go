package gatewayd

import (
	"context"
	"errors"
	"io"
	"net/http"

	"foundry/network/relay"
)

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
	guest, err := d.gateway.DialGuest()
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
