package relay

import (
	"errors"
	"net"
	"time"
)

// Retrying returns a listener whose Accept fails only once it is closed. Other failures, such as a lack of
// descriptors, pass with time, and their clients wait meanwhile. warn gets the first of each run of them.
func Retrying(listener net.Listener, warn func(error)) net.Listener { return retrying{listener, warn} }

type retrying struct {
	net.Listener
	warn func(error)
}

func (r retrying) Accept() (net.Conn, error) {
	for first := true; ; first = false {
		conn, err := r.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		if first {
			r.warn(err)
		}
		time.Sleep(retryPause)
	}
}
