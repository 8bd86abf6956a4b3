package status

import (
	"context"
	"errors"

	"foundry/internal/backend"
	"foundry/internal/sandbox"
)

// withGatewayPod returns d as it is for a sandbox whose remote gateway has that status. Such a one has a network
// whether or not this machine has a link to it, and without the link nothing has followed its agent.
func (d onDisk) withGatewayPod(ctx context.Context, container, pod backend.Status, catchUp bool) onDisk {
	if !d.box.HasRemoteGateway() || !container.Running {
		return d
	}
	if catchUp {
		uncopied := sandbox.CatchUp(ctx, d.box)
		d = readDisk(d.box)
		d.unread = errors.Join(d.unread, uncopied)
	}
	d.online = pod.Running
	return d
}
