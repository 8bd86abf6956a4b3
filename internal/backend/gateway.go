package backend

import (
	"context"
	"io"
	"net/netip"
)

// Gateway is a container that may reach anything, the containers of its spec among them, and that nothing can reach.
type Gateway struct {
	Container
	// Secret, if set, is one that the back end keeps. Those of SecretKeys that it has are files in SecretDir.
	Secret, SecretDir string
	SecretKeys        []string
}

// GatewayID is the ID of a spec's Gateway. It is no ContainerID, which a repository could give to a service.
func GatewayID(spec string) ID { return ID("gateway-" + spec) }

// GatewayRunner is a back end that takes a spec's Gateway.
type GatewayRunner interface {
	// ForwardPort connects to a port of a container's loopback. ctx bounds only the start. It fails with ErrNotRunning
	// as Connect does. Where nothing listens, the stream ends.
	ForwardPort(ctx context.Context, id ID, port uint16) (io.ReadWriteCloser, error)
	// Address is where a Gateway reaches a running container.
	Address(ctx context.Context, id ID) (netip.Addr, error)
}
