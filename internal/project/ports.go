package project

import (
	"fmt"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/services"
	"foundry/network/gateway"
)

// maxPorts keeps a range of ports from using up the host's listeners.
const maxPorts = 64

func checkPorts(count int) error {
	if count > maxPorts {
		return fault.New(fault.Config, "the project publishes %d ports, and the limit is %d", count, maxPorts).
			Hint("publish fewer: a service is reached by its name on any port")
	}
	return nil
}

// ports collects the ports of the sandbox's localhost: where each leads, and which the host reaches.
type ports struct {
	in       Input
	links    []gateway.Link
	forwards []uint16
	// withheld are the repository's forwards in the network mode none.
	withheld   []uint16
	attributes devcontainer.PortsAttributes
}

// Links returns the ports of the sandbox's localhost that lead to services.
func (p *Project) Links() []gateway.Link { return p.ports.links }

// HasOpened reports whether a forward from the host is the project's. One under the same number
// is the user's own, unless the project has asked for that.
func (s Setup) HasOpened(host, sandbox uint16) bool {
	return slices.Contains(s.Forwards, sandbox) && (host != sandbox || s.Ports[sandbox].RequireLocalPort)
}

// publish makes a service's port one of the sandbox's localhost, and of the host's.
func (p *ports) publish(service string, port services.Port, byRepository bool) {
	if p.link(service, port) {
		p.forward(port.Published, byRepository)
	} else {
		p.in.Report.Warn("another service has port %d, so %s is reached only by its name", port.Published, service)
	}
}

// link has a port of the sandbox's localhost lead to a service. It reports false if that leads elsewhere already.
func (p *ports) link(service string, port services.Port) bool {
	link := gateway.Link{Port: port.Published, To: fmt.Sprintf("%s:%d", service, port.Target)}
	if !slices.ContainsFunc(p.links, func(l gateway.Link) bool { return l.Port == link.Port }) {
		p.links = append(p.links, link)
	}
	return slices.Contains(p.links, link)
}

// forward has the host reach a port of the sandbox's localhost.
func (p *ports) forward(port uint16, byRepository bool) {
	list := &p.forwards
	if byRepository && p.in.Offline {
		list = &p.withheld
	}
	if !slices.Contains(*list, port) {
		*list = append(*list, port)
	}
}

func (p *ports) addDevcontainer(spec *devcontainer.Spec, running []services.Service) {
	for _, port := range spec.Ports {
		at := slices.IndexFunc(running, func(s services.Service) bool { return s.Name == port.Service })
		isSame := func(published services.Port) bool { return published.Target == port.Number }
		switch {
		case port.Service == "", port.Service == backend.MainName:
			p.forward(port.Number, true)
		case at < 0:
			const missing = "%s: port %d is not forwarded, since no service %s runs"
			p.in.Report.Warn(missing, spec.File, port.Number, port.Service)
		case !slices.ContainsFunc(running[at].Ports, isSame):
			p.publish(port.Service, services.Port{Published: port.Number, Target: port.Number}, true)
		}
	}
}

// allowedForwards returns the ports that the host reaches. Without trust, a
// repository can't open a way between the host and a sandbox that is to have none.
func (p *ports) allowedForwards() ([]uint16, error) {
	if len(p.withheld) > 0 {
		if allowed, err := p.in.granted(offlinePortsItem()); err != nil {
			return nil, err
		} else if allowed {
			for _, port := range p.withheld {
				p.forward(port, false)
			}
		} else {
			p.in.Report.Warn("in the network mode none, the repository's ports are not forwarded to the host " +
				"until you pass --trust; `foundry ports` forwards one")
		}
	}
	return p.forwards, checkPorts(max(len(p.forwards), len(p.withheld)))
}

// samePortItem asks for a port of the host by its number, where the user's own programs may expect something else.
func samePortItem(file string, number uint16) config.Item {
	return NewItem(file, "portsAttributes", fmt.Sprintf("port %d under the same number on the host", number))
}

// settlePorts works out which ports the host reaches, and how.
func (p *Project) settlePorts() (err error) {
	for _, number := range p.ports.attributes.Automatic() {
		if len(p.ports.forwards)+len(p.ports.withheld) < maxPorts {
			p.ports.forward(number, true)
		}
	}
	if p.Setup.Forwards, err = p.ports.allowedForwards(); err != nil {
		return err
	}
	p.Setup.Ports = nil
	for _, number := range p.Setup.Forwards {
		attributes := p.ports.attributes.Of(number)
		if attributes.RequireLocalPort {
			const clause = "but it gets a free port"
			if attributes.RequireLocalPort, err = p.in.allows(samePortItem(p.env.file, number), clause); err != nil {
				return err
			}
		}
		if attributes.OnAutoForward = ""; attributes == (devcontainer.PortAttributes{}) {
			continue
		}
		if p.Setup.Ports == nil {
			p.Setup.Ports = map[uint16]devcontainer.PortAttributes{}
		}
		p.Setup.Ports[number] = attributes
	}
	return nil
}

func (d *description) samePortItems() (request config.Request) {
	if d.spec == nil {
		return nil
	}
	numbers := d.spec.PortsAttributes.Automatic()
	for _, port := range d.spec.Ports {
		numbers = append(numbers, port.Number)
	}
	for _, service := range d.services {
		for _, port := range service.Ports {
			numbers = append(numbers, port.Published)
		}
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	for _, number := range numbers[:min(len(numbers), maxPorts)] {
		if d.spec.PortsAttributes.Of(number).RequireLocalPort {
			request = append(request, samePortItem(d.spec.File, number))
		}
	}
	return request
}
