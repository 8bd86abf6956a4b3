package project

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/progress"
	"foundry/internal/project/services"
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
		} else if service.Build == nil {
			if running[i].PullAsUser, err = p.in.pullsAsUser(service.Image, service.Source.Repository); err != nil {
				return err
			}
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
	if allowed, err := in.granted(fullLimitsItem()); allowed || err != nil {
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
	if !strings.HasPrefix(service.Platform+"/", declared.Platform+"/") {
		service.Platform = "" // The image could not be had for it.
	}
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
