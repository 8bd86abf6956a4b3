package sandbox

import (
	"context"
	"errors"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/record"
)

// Ports lists the forwarded ports.
func Ports(box *record.Sandbox) ([]gatewayd.Port, error) {
	ports, err := gatewayd.ReadPorts(box.Path())
	return append([]gatewayd.Port{}, ports...), err
}

// HasHostPort reports whether one of the ports has that number on the host.
func HasHostPort(ports []gatewayd.Port, host uint16) bool {
	return slices.ContainsFunc(ports, func(p gatewayd.Port) bool { return p.Host == host })
}

// AddPorts forwards all of the ports, or none. It returns those that are new.
func AddPorts(ctx context.Context, box *record.Sandbox, ports []gatewayd.Port) (added []gatewayd.Port, err error) {
	before, err := Ports(box)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		opened, err := gatewayd.AddPort(ctx, box.Path(), port)
		if err != nil {
			for _, undo := range added {
				err = errors.Join(err, gatewayd.RemovePort(context.WithoutCancel(ctx), box.Path(), undo.Host))
			}
			return nil, fault.New(fault.Failed, "%w", err).
				Hint("choose another port of the host, or 0:%d for a free one", port.Sandbox)
		}
		if !HasHostPort(before, opened.Host) && !HasHostPort(added, opened.Host) {
			added = append(added, opened)
		}
	}
	return added, nil
}

// forwardPorts opens the ports that a new sandbox was asked to have.
func forwardPorts(ctx context.Context, p *plan.Plan) error {
	ports, err := gatewayd.ParsePorts(p.Request.Ports)
	if err != nil || len(ports) == 0 {
		return err
	}
	ports, err = AddPorts(ctx, p.Box, ports)
	for _, port := range ports {
		p.Box.Host.Report.Note("127.0.0.1:%d leads to port %d inside", port.Host, port.Sandbox)
	}
	return err
}

// openForwards gives each of the project's ports a free one of the host's, unless the user chose one.
func openForwards(ctx context.Context, box *record.Sandbox) error {
	if len(box.Settings.Project.Forwards) == 0 {
		return nil
	}
	chosen, err := gatewayd.ReadPorts(box.Path())
	if err != nil {
		return err
	}
	for _, number := range box.Settings.Project.Forwards {
		if slices.ContainsFunc(chosen, func(port gatewayd.Port) bool { return port.Sandbox == number }) {
			continue
		}
		port, err := gatewayd.AddPort(ctx, box.Path(), gatewayd.Port{Sandbox: number})
		if err != nil {
			return err
		}
		box.Host.Report.Note("127.0.0.1:%d leads to port %d of %s", port.Host, number, box.Name)
	}
	return nil
}
