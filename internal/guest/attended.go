package guest

import "context"

const attendedCall call[uint16, bool] = "attended"

// Attended reports whether the TCP connection from a port is known to be no Unattended command's.
func (c *Client) Attended(ctx context.Context, port uint16) (bool, error) {
	return attendedCall.do(ctx, c, port)
}
