package gateway

import (
	"errors"

	"foundry/network/relay"
)

// DialGuest starts a call to the sandbox's guest, over the relay's stream. It doesn't wait for an answer.
func (g *Gateway) DialGuest() (*relay.Conn, error) {
	s := g.session.Load()
	if s == nil {
		return nil, errors.New("the gateway has no relay")
	}
	return s.mux.OpenGuest()
}
