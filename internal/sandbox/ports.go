package sandbox

import (
	"context"
	"errors"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/gatewayd"
)

// Ports lists the forwarded ports.
func (b *Sandbox) Ports() ([]gatewayd.Port, error) {
	ports, err := gatewayd.ReadPorts(b.Path())
	return append([]gatewayd.Port{}, ports...), err
}

// ChangePorts stops forwarding the host ports in remove, and then forwards all of add, or none.
func (b *Sandbox) ChangePorts(ctx context.Context, add, remove []string) error {
	adding, err := gatewayd.ParsePorts(add)
	if err != nil {
		return err
	}
	removing, err := gatewayd.ParsePorts(remove)
	if err != nil {
		return err
	}
	return b.Locked(ctx, func() error {
		ports, err := b.Ports()
		if err != nil {
			return err
		}
		for _, port := range removing {
			if !hasHostPort(ports, port.Host) {
				return fault.New(fault.NotFound, "the host's port %d is not forwarded to %s", port.Host, b.Name).Hint("`foundry ports %s` lists those that are", b.Name)
			}
		}
		for _, port := range removing {
			if err := gatewayd.RemovePort(ctx, b.Path(), port.Host); err != nil {
				return err
			}
		}
		_, err = b.addPorts(ctx, adding)
		return err
	})
}

func hasHostPort(ports []gatewayd.Port, host uint16) bool {
	return slices.ContainsFunc(ports, func(p gatewayd.Port) bool { return p.Host == host })
}

func (b *Sandbox) addPorts(ctx context.Context, ports []gatewayd.Port) (added []gatewayd.Port, err error) {
	before, err := b.Ports()
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		opened, err := gatewayd.AddPort(ctx, b.Path(), port)
		if err != nil {
			for _, undo := range added {
				err = errors.Join(err, gatewayd.RemovePort(context.WithoutCancel(ctx), b.Path(), undo.Host))
			}
			return nil, fault.New(fault.Failed, "%w", err).Hint("choose another port of the host, or 0:%d for a free one", port.Sandbox)
		}
		if !hasHostPort(before, opened.Host) && !hasHostPort(added, opened.Host) {
			added = append(added, opened)
		}
	}
	return added, nil
}

// forwardPorts opens the ports that a new sandbox was asked to have.
func (p *Plan) forwardPorts(ctx context.Context) error {
	ports, err := gatewayd.ParsePorts(p.request.Ports)
	if err != nil || len(ports) == 0 {
		return err
	}
	ports, err = p.box.addPorts(ctx, ports)
	for _, port := range ports {
		p.box.manager.Report.Note("127.0.0.1:%d leads to port %d inside", port.Host, port.Sandbox)
	}
	return err
}
