package access

import (
	"context"

	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// ChangePorts stops forwarding the host ports in remove, and then forwards all of add, or none.
func ChangePorts(ctx context.Context, box *record.Sandbox, add, remove []string) error {
	adding, err := gatewayd.ParsePorts(add)
	if err != nil {
		return err
	}
	removing, err := gatewayd.ParsePorts(remove)
	if err != nil {
		return err
	}
	if err := sandbox.Rejoin(ctx, box); err != nil {
		return err
	}
	return sandbox.Locked(ctx, box, func() error {
		ports, err := sandbox.Ports(box)
		if err != nil {
			return err
		}
		for _, port := range removing {
			if !sandbox.HasHostPort(ports, port.Host) {
				return fault.New(fault.NotFound, "the host's port %d is not forwarded to %s", port.Host, box.Name).
					Hint("`foundry ports %s` lists those that are", box.Name)
			}
		}
		for _, port := range removing {
			if err := gatewayd.RemovePort(ctx, box.Path(), port.Host); err != nil {
				return err
			}
		}
		_, err = sandbox.AddPorts(ctx, box, adding)
		return err
	})
}
