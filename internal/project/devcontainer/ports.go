package devcontainer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"
)

// Port is a port to forward, of a service or, without one, of the dev container.
type Port struct {
	Service string
	Number  uint16
}

// PortAttributes say how to forward and show a port. They are stored.
type PortAttributes struct {
	Label string `json:"label,omitempty"`
	// Protocol is http or https, or "".
	Protocol string `json:"protocol,omitempty"`
	// RequireLocalPort asks for the same number on the host.
	RequireLocalPort bool   `json:"requireLocalPort,omitempty"`
	OnAutoForward    string `json:"onAutoForward,omitempty"`
}

// Address is how the host reaches the port, given its number there.
func (a PortAttributes) Address(host uint16) string {
	if a.Protocol == "http" || a.Protocol == "https" {
		return fmt.Sprintf("%s://127.0.0.1:%d", a.Protocol, host)
	}
	return fmt.Sprintf("127.0.0.1:%d", host)
}

// URL is where a browser on the host finds the port. Unless its protocol is known, it is taken to speak HTTP.
func (a PortAttributes) URL(host uint16) string {
	if a.Protocol != "https" {
		a.Protocol = "http"
	}
	return a.Address(host)
}

// Name is the port's number, with its label if it has one.
func (a PortAttributes) Name(number uint16) string {
	if a.Label == "" {
		return strconv.Itoa(int(number))
	}
	return fmt.Sprintf("%d (%.60s)", number, strings.Join(strings.Fields(a.Label), " "))
}

// PortsAttributes has the attributes of a port, SERVICE:PORT or range, and under "" those of all others.
type PortsAttributes map[string]PortAttributes

// Of returns the attributes of a port.
func (all PortsAttributes) Of(number uint16) PortAttributes {
	if exact, found := all[strconv.Itoa(int(number))]; found {
		return exact
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		first, last, err := nat.ParsePortRange(key[strings.LastIndexByte(key, ':')+1:])
		if err == nil && first <= uint64(number) && uint64(number) <= last {
			return all[key]
		}
	}
	return all[""]
}

// Automatic lists the single ports that an editor would forward as soon as something listens there.
func (all PortsAttributes) Automatic() (numbers []uint16) {
	for key, attributes := range all {
		number, err := strconv.ParseUint(key, 10, 16)
		if err == nil && number > 0 && attributes.OnAutoForward != "ignore" {
			numbers = append(numbers, uint16(number))
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (r *reader) addForwardPorts(ports []scalar) error {
	for _, port := range ports {
		host, digits, named := strings.Cut(string(port), ":")
		if !named {
			host, digits = "", host
		}
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || number == 0 {
			return fmt.Errorf(`%q is not a port, such as 3000 or "db:5432"`, port)
		}
		if slices.Contains([]string{"localhost", "127.0.0.1", r.Service}, host) {
			host = ""
		}
		r.Ports = append(r.Ports, Port{host, uint16(number)})
	}
	return nil
}

// addAppPorts reads values of `docker run --publish`. The host's side is foundry's to choose.
func (r *reader) addAppPorts(ports []scalar) error {
	const mostPorts = 1 << 16
	for _, port := range ports {
		mappings, err := nat.ParsePortSpec(string(port[strings.LastIndexByte(string(port), ':')+1:]))
		if err != nil || len(mappings) == 0 || mappings[0].Port.Int() == 0 {
			return fmt.Errorf(`%q is not a port, such as 3000, "8080:80" or "7000-7002/tcp"`, port)
		}
		if mappings[0].Port.Proto() != "tcp" {
			r.Ignored = append(r.Ignored, "appPort "+string(port))
			continue
		}
		for _, mapping := range mappings {
			r.Ports = append(r.Ports, Port{Number: uint16(mapping.Port.Int())})
		}
		if len(r.Ports) > mostPorts {
			return fmt.Errorf("appPort has more than %d ports", mostPorts)
		}
	}
	return nil
}
