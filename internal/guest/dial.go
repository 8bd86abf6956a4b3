package guest

import (
	"context"
	"io"
	"net"

	"foundry/network/relay"
)

// After this call's reply the stream carries the connection's own bytes.
const dialCall call[dialRequest, none] = "dial"

type dialRequest struct {
	Network string `json:"network"`
	Address string `json:"address"`
}

// Dial connects to an address in the container, as the agent's user. The relay's own dial would not do: its user may
// call the guest, and can't open the agent's sockets.
func (c *Client) Dial(ctx context.Context, network, address string) (io.ReadWriteCloser, error) {
	_, conn, err := dialCall.begin(ctx, c, dialRequest{network, address}, nil)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func serveDial(conn io.ReadWriteCloser, in dialRequest) error {
	local, err := net.DialTimeout(in.Network, in.Address, callTimeout/2)
	if err != nil {
		return err
	}
	defer relay.Hangup(local)
	if err := writeMessage(conn, replyFrame, newReply(none{}, nil)); err != nil {
		return err
	}
	relay.Join(conn, local)
	return nil
}
