package project

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/services"
	"foundry/network/gateway"
)

// addServices adds those of the services that don't wait for trust.
func (p *Project) addServices(ctx context.Context, running []services.Service) (err error) {
	var withheld []string
	for i, service := range running {
		if running[i].Image, err = serviceImage(service).allowedName(ctx, p.in); err != nil {
			return err
		}
		if running[i].Image == "" {
			withheld = append(withheld, service.Name)
		}
	}
	running, gone := services.Without(running, withheld)
	if dependent := strings.Join(gone[len(withheld):], ", "); dependent != "" {
		p.in.Report.Warn("these services depend on one that is left out, and are left out too: %s", dependent)
	}
	for _, service := range running {
		if err := checkPorts(len(service.Ports)); err != nil {
			return fmt.Errorf("%s: %w", service.Source.Label, err)
		}
		reportService(p.in.Report, service)
	}
	// The user's services have the first pick of ports.
	for _, byRepository := range []bool{false, true} {
		for _, service := range running {
			for _, port := range service.Ports {
				if service.Source.Repository == byRepository {
					p.ports.publish(service.Name, port, byRepository)
				}
			}
		}
	}
	p.Setup.Services = running
	return shareLimits(p.in, running)
}

// shareLimits keeps a repository from multiplying the user's limits by its number of services.
func shareLimits(in Input, running []services.Service) error {
	theirs := slices.DeleteFunc(slices.Clone(running), func(s services.Service) bool { return !s.Source.Repository })
	shares := services.Share(theirs, in.Limits)
	fits := func(s services.Service, share services.Limits) bool { return s.Limits(in.Limits) == share }
	if slices.EqualFunc(theirs, shares, fits) {
		return nil
	}
	if allowed, err := in.Trust.Allows(fullLimitsItem()); allowed || err != nil {
		return err
	}
	in.Report.Note("the repository's %d services share one sandbox's limits on memory, CPUs and processes, "+
		"until you pass --trust", len(theirs))
	for i := range running {
		if s := &running[i]; s.Source.Repository {
			s.Memory, s.CPUs, s.PIDs, shares = shares[0].Memory, shares[0].CPUs, shares[0].PIDs, shares[1:]
		}
	}
	return nil
}

// ApplyImage gives one of Setup.Services the volumes and ports that its image declares.
func (p *Project) ApplyImage(service *services.Service, declared backend.ImageConfig) {
	// Docker's own volume for these would be lost whenever the container is made again.
	for _, target := range declared.Volumes {
		if !service.Mounts(target) {
			service.Volumes = append(service.Volumes, services.OwnVolume(service.Name, target))
		}
	}
	if service.SharesLocalhost {
		for _, port := range slices.Concat(service.Exposed, declared.Ports) {
			p.ports.link(service.Name, services.Port{Published: port, Target: port})
		}
	}
}

func reportService(report progress.Reporter, s services.Service) {
	reportChanges(report, s.Source.Label+": service "+s.Name, s.Refused, s.Rewritten, s.Ignored)
}

// reportChanges names what a file doesn't get in the way that it asked for it.
func reportChanges(report progress.Reporter, subject string, refused, rewritten, ignored []string) {
	if len(refused) > 0 {
		report.Warn("%s: refused, to keep the sandbox closed: %s", subject, strings.Join(refused, ", "))
	}
	// A range of UDP ports has thousands.
	const maxNamed = 32
	if more := len(ignored) - maxNamed; more > 0 {
		ignored = append(ignored[:maxNamed:maxNamed], fmt.Sprintf("and %d more", more))
	}
	if len(ignored) > 0 {
		rewritten = append(rewritten, "ignored: "+strings.Join(ignored, ", "))
	}
	if len(rewritten) > 0 {
		report.Note("%s: %s", subject, strings.Join(rewritten, "; "))
	}
}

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
	withheld []uint16
}

// Links returns the ports of the sandbox's localhost that lead to services.
func (p *Project) Links() []gateway.Link { return p.ports.links }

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
		if allowed, err := p.in.Trust.Allows(offlinePortsItem()); err != nil {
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
