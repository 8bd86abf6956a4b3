package gatewayd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"

	"foundry/internal/fault"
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
	if !errors.Is(err, ErrNotRunning) {
		return err
	}
	ports, err := ReadPorts(dir)
	if err != nil {
		return err
	}
	return writePorts(dir, slices.DeleteFunc(ports, func(p Port) bool { return p.Host == host }))
}

// ReadPorts lists the forwarded ports, also of a stopped sandbox.
func ReadPorts(dir string) ([]Port, error) {
	stored, err := state.ReadJSONOr(filepath.Join(dir, PortsFile), portsVersion, storedPorts{})
	return stored.Ports, err
}

func writePorts(dir string, ports []Port) error {
	if len(ports) > MaxPorts {
		return errTooManyPorts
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

// MaxPorts is how many ports of one sandbox can be forwarded.
const MaxPorts = 128

// ParsePorts reads forwards as Docker spells them: [HOST:]SANDBOX, or ranges.
// Alone, a port is the same on both sides. A HOST of 0 stands for a free one.
func ParsePorts(specs []string) (ports []Port, err error) {
	for _, spec := range specs {
		parsed, err := parsePort(spec)
		if err != nil {
			return nil, fault.New(fault.Usage, "can't forward %q: %w", spec, err).
				Hint("write PORT or HOSTPORT:PORT, as in 3000 or 8080:80; 0:3000 picks a free port")
		}
		ports = append(ports, parsed...)
	}
	if len(ports) > MaxPorts {
		return nil, errTooManyPorts
	}
	return ports, nil
}

var errTooManyPorts = fault.New(fault.Usage, "a sandbox can have at most %d forwarded ports", MaxPorts)

func parsePort(spec string) (ports []Port, err error) {
	mappings, err := nat.ParsePortSpec(strings.TrimPrefix(spec, "localhost:"))
	if err != nil {
		return nil, err
	}
	for _, mapping := range mappings {
		port := Port{Sandbox: uint16(mapping.Port.Int())} //nolint:gosec // It was parsed as 16 bits.
		switch {
		case mapping.Port.Proto() != "tcp":
			return nil, errors.New("only TCP is forwarded")
		case mapping.Binding.HostIP != "" && mapping.Binding.HostIP != "127.0.0.1":
			return nil, errors.New("ports open on the host's 127.0.0.1 only")
		case port.Sandbox == 0:
			return nil, errors.New("the sandbox's port can't be 0")
		case !strings.Contains(spec, ":"):
			port.Host = port.Sandbox
		case mapping.Binding.HostPort != "":
			host, err := strconv.ParseUint(mapping.Binding.HostPort, 10, 16)
			if err != nil {
				return nil, errors.New("the two ranges differ in length")
			}
			port.Host = uint16(host)
		}
		ports = append(ports, port)
	}
	return ports, nil
}
