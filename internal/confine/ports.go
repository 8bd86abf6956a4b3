package confine

import (
	"cmp"
	"errors"
	"io"
	"log"
	"net"
	"runtime"
	"slices"

	"foundry/internal/confine/jail"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/network"
)

const allSocketsCost = "the command can use the host's unix sockets too, " +
	"and one such as Docker's lets it do all that you can"

// applyNetworkOptions sets the mode, and says what a choice of unix sockets costs.
func (c *Executor) applyNetworkOptions() error {
	mode := &c.Config.Network.Mode
	if *mode = cmp.Or(c.options.Network, *mode); *mode == network.None && len(c.options.Allow) > 0 {
		return fault.New(fault.Usage, "--allow has no effect when the network mode is none").
			Hint("leave it out, or add --network limited")
	}
	switch sockets := c.options.UnixSockets; {
	case sockets == jail.AllSockets:
		c.report.Warn("with --unix-sockets all, %s", allSocketsCost)
	case sockets == jail.OwnSockets && runtime.GOOS == "darwin":
		c.report.Warn("with --unix-sockets own on macOS, the command can use a socket of the host's " +
			"that lies in a folder which it may write")
	}
	return nil
}

// forwards are the host's ends of the forwarded ports.
type forwards []net.Listener

// forward opens all of ports, or none.
func (l launch) forward(g *runGateway, ports []gatewayd.Port) (opened forwards, err error) {
	for i, port := range ports {
		if slices.Contains(ports[:i], port) {
			continue
		}
		// The relay holds such a port inside, so the host's end would lead back to the host.
		taken := func(target network.Target) bool { return target.Port == port.Sandbox }
		if slices.ContainsFunc(g.HostPorts(), taken) {
			err := fault.New(fault.Usage, "can't forward port %d, since localhost:%[1]d is allowed and so leads "+
				"to the host", port.Sandbox).Hint("leave out one of the two, or have the command serve on another port")
			return nil, errors.Join(err, opened.close())
		}
		// The log would tell only of clients that wait for a descriptor, in the middle of the command's output.
		port, listener, err := gatewayd.Forward(g.Gateway, port, log.New(io.Discard, "", 0))
		if err != nil {
			err = fault.New(fault.Gateway, "%w", err).Hint("choose another as HOSTPORT:PORT; 0:PORT picks a free one")
			return nil, errors.Join(err, opened.close())
		}
		opened = append(opened, listener)
		l.report.Note("127.0.0.1:%d leads to port %d inside", port.Host, port.Sandbox)
	}
	return opened, nil
}

func (f forwards) close() (err error) {
	for _, listener := range f {
		err = errors.Join(err, listener.Close())
	}
	return err
}
