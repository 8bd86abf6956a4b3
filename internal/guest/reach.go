package guest

import (
	"context"
	"net/netip"
	"time"
)

const (
	listenCall call[string, []netip.AddrPort]       = "listen"
	reachCall  call[reachRequest, []netip.AddrPort] = "reach"
)

// AttemptTime is how long a connection that should fail may take. It outlasts one lost packet.
const AttemptTime = 1500 * time.Millisecond

// The ports of ListenArgument. A cluster's policy lets a pod that is being proved reach the first, and not the second.
const (
	ControlPort = 7001
	ClosedPort  = 7002
)

// Listen has the guest answer each connection to a new port with token, for as long as it runs.
// It returns that port at each address that the container's network has.
func (c *Client) Listen(ctx context.Context, token string) ([]netip.AddrPort, error) {
	return listenCall.do(ctx, c, token)
}

type reachRequest struct {
	Token   string           `json:"token"`
	Targets []netip.AddrPort `json:"targets"`
	Within  time.Duration    `json:"within"`
}

// Reach tries what Listen has returned, all at once, and returns those of targets that answer with token in time.
func (c *Client) Reach(
	ctx context.Context, token string, targets []netip.AddrPort, within time.Duration,
) ([]netip.AddrPort, error) {
	return reachCall.do(ctx, c, reachRequest{token, targets, within})
}
