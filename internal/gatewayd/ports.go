package gatewayd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"

	"foundry/state"
)

const (
	// PortsFile holds a sandbox's forwarded ports.
	PortsFile    = "ports.json"
	portsVersion = 1
)

// Port leads from a port of the host's loopback to one of the sandbox's.
type Port struct {
	Host    uint16 `json:"host"`
	Sandbox uint16 `json:"sandbox"`
	// Error says why a stored port could not be opened when the gateway started.
	Error string `json:"error,omitempty"`
}

type storedPorts struct {
	Version int    `json:"version"`
	Ports   []Port `json:"ports"`
}

// AddPort forwards a port from now on, also after a restart, and returns it.
// A Host of 0 picks a free one. Like RemovePort it also works on a stopped
// sandbox, which the caller keeps from starting meanwhile.
func AddPort(ctx context.Context, dir string, port Port) (Port, error) {
	opened, err := call[Port](ctx, dir, "add-port", port)
	if errors.Is(err, ErrNotRunning) {
		return storePort(dir, port)
	}
	return opened, err
}

// RemovePort stops forwarding a port of the host. Its open connections go on.
func RemovePort(ctx context.Context, dir string, host uint16) error {
	_, err := call[struct{}](ctx, dir, "remove-port", host)
	if errors.Is(err, ErrNotRunning) {
		return forgetPort(dir, host)
	}
	return err
}

// ReadPorts lists the forwarded ports, also of a stopped sandbox.
func ReadPorts(dir string) ([]Port, error) {
	stored, err := state.ReadJSONOr(filepath.Join(dir, PortsFile), portsVersion, storedPorts{})
	return stored.Ports, err
}

func writePorts(dir string, ports []Port) error {
	if len(ports) > MaxPorts {
		return errTooManyPorts()
	}
	return state.WriteJSON(filepath.Join(dir, PortsFile), storedPorts{portsVersion, ports})
}

// storePort is AddPort for a sandbox whose gateway doesn't run.
func storePort(dir string, port Port) (Port, error) {
	ports, err := ReadPorts(dir)
	if err != nil {
		return Port{}, err
	}
	if port.Host == 0 {
		var probe net.Listener
		if probe, port.Host, err = listenOnHost(0); err != nil {
			return Port{}, err
		}
		if err := probe.Close(); err != nil {
			return Port{}, err
		}
	}
	if at := slices.IndexFunc(ports, func(p Port) bool { return p.Host == port.Host }); at >= 0 {
		return port, checkSameTarget(ports[at], port)
	}
	return port, writePorts(dir, append(ports, port))
}

func checkSameTarget(has, wanted Port) error {
	if has.Sandbox != wanted.Sandbox {
		return fmt.Errorf("port %d leads to the sandbox's port %d already", has.Host, has.Sandbox)
	}
	return nil
}

// forgetPort is RemovePort for a sandbox whose gateway doesn't run.
func forgetPort(dir string, host uint16) error {
	ports, err := ReadPorts(dir)
	if err != nil {
		return err
	}
	return writePorts(dir, slices.DeleteFunc(ports, func(p Port) bool { return p.Host == host }))
}
