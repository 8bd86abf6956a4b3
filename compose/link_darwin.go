package compose

import (
	"time"

	"golang.org/x/sys/unix"
)

func setRetransmitLimit(socket int, limit time.Duration) error {
	return unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(limit.Seconds()))
}
