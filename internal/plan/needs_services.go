package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/project/services"
	"foundry/network/gateway"
)

// mostPorts keeps a range of ports from using up the host's listeners.
const mostPorts = 64

func (p *Plan) adoptServices(ctx context.Context, running []services.Service) (err error) {
	var withheld []string
	for i := range running {
		service := &running[i]
		if service.Image, err = p.permit(ctx, wantedBy(*service)); err != nil {
			return err
		}
		if service.Image == "" {
			withheld = append(withheld, service.Name)
		}
	}
	running, gone := services.Without(running, withheld)
	if dependent := gone[len(withheld):]; len(dependent) > 0 {
		p.Box.Host.Report.Warn("these services depend on one that is left out, and are left out too: %s", strings.Join(dependent, ", "))
	}
	for _, service := range running {
		p.remark(service.Source.Label+": service "+service.Name, service.Refused, service.Rewritten, service.Ignored)
	}
	// The user's services have the first pick of ports.
	for _, byRepository := range []bool{false, true} {
		for _, service := range running {
			if err := checkPorts(len(service.Ports)); err != nil {
				return fmt.Errorf("%s: %w", service.Source.Label, err)
			}
			for _, port := range service.Ports {
				if service.Source.Repository == byRepository {
					p.publish(service.Name, port, byRepository)
				}
			}
		}
	}
	p.Box.Settings.Project.Services = running
	return p.shareLimits(running)
}

// publish makes a service's port one of the sandbox's localhost, and of the host's.
func (p *Plan) publish(service string, port services.Port, byRepository bool) {
	if p.link(service, port) {
		p.forward(port.Published, byRepository)
	} else {
		p.Box.Host.Report.Warn("another service has port %d, so %s is reached only by its name", port.Published, service)
	}
}

// link reports whether the port of the sandbox's localhost now leads to the service.
func (p *Plan) link(service string, port services.Port) bool {
	links, link := &p.Box.Settings.Gateway.Links, gateway.Link{Port: port.Published, To: fmt.Sprintf("%s:%d", service, port.Target)}
	if !slices.ContainsFunc(*links, func(l gateway.Link) bool { return l.Port == link.Port }) {
		*links = append(*links, link)
	}
	return slices.Contains(*links, link)
}

func checkPorts(count int) error {
	if count > mostPorts {
		return fault.New(fault.Config, "the project publishes %d ports, and the limit is %d", count, mostPorts).
			Hint("publish fewer: a service is reached by its name on any port")
	}
	return nil
}

// checkNeeds refuses what is past the limits, or would carry a credential in.
func (p *Plan) checkNeeds() error {
	if err := checkPorts(max(len(p.Box.Settings.Project.Forwards), len(p.Needs.offlinePorts))); err != nil {
		return err
	}
	for _, service := range p.Box.Settings.Project.Services {
		known := credentials.Known(p.Secrets, p.Box.Host.Getenv)
		if err := CheckNoSecret(service.Env, known); err != nil {
			return fmt.Errorf("service %s: %w", service.Name, err)
		}
		if credential, found := known.FoundIn(fmt.Sprint(service.Entrypoint, service.Command, service.Health, service.Copies, service.Build)); found {
			return fault.New(fault.Refused, "service %s would get the real value of %s", service.Name, credential).Hint("leave it out: a service has no way out to use it")
		}
	}
	return nil
}

// equipNeeds gets the services' images, and works out what depends on them and on the sandbox's own.
func (p *Plan) equipNeeds(ctx context.Context) error {
	box := p.Box
	for i := range box.Settings.Project.Services {
		if err := p.equipService(ctx, &box.Settings.Project.Services[i]); err != nil {
			return err
		}
	}
	if p.Needs.containerEnv == nil {
		return nil
	}
	image, err := imageConfig(ctx, p.Box, box.Settings.ImageID)
	if err != nil {
		return err
	}
	return p.settleEnv(image.Env)
}

func (p *Plan) equipService(ctx context.Context, service *services.Service) error {
	if _, err := ObtainServiceImage(ctx, p.Box, p.Config.Config, service); err != nil {
		return err
	}
	image, err := imageConfig(ctx, p.Box, service.ImageID)
	if err != nil {
		return err
	}
	// Docker's own volume for these would be lost whenever the container is made again.
	for _, target := range image.Volumes {
		if !service.Mounts(target) {
			service.Volumes = append(service.Volumes, services.OwnVolume(service.Name, target))
		}
	}
	if service.SharesLocalhost {
		for _, port := range slices.Concat(service.Exposed, image.Ports) {
			p.link(service.Name, services.Port{Published: port, Target: port})
		}
	}
	return nil
}
