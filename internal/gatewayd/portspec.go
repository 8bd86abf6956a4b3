package gatewayd

import (
	"errors"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"

	"foundry/internal/fault"
)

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
		return nil, errTooManyPorts()
	}
	return ports, nil
}

func errTooManyPorts() error {
	return fault.New(fault.Usage, "a sandbox can have at most %d forwarded ports", MaxPorts)
}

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
