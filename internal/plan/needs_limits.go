package plan

import (
	"slices"

	"foundry/internal/config"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/network"
)

func apartItem(key, value string) config.Item {
	shown := config.Value{Key: key, Value: value, Layer: config.Project, Source: "the repository's services and ports"}
	return config.Item{Value: shown, Separate: true}
}

func ownLimitsItem() config.Item {
	return apartItem("services", "each with the sandbox's limits on memory, CPUs and processes")
}

func offlinePortsItem() config.Item {
	return apartItem("ports", "forwarded to the host, even in the network mode none")
}

// shareLimits keeps a repository from multiplying the user's limits by its number of services.
func (p *Plan) shareLimits(running []services.Service) error {
	theirs := slices.DeleteFunc(slices.Clone(running), func(s services.Service) bool { return !s.Source.Repository })
	sandbox := record.ServiceLimits(p.Box)
	shares := services.Share(theirs, sandbox)
	if slices.EqualFunc(theirs, shares, func(s services.Service, share services.Limits) bool {
		return s.Limits(sandbox) == share
	}) {
		return nil
	}
	if trusted, err := p.trusts(ownLimitsItem()); trusted || err != nil {
		return err
	}
	p.Box.Host.Report.Note("the repository's %d services share one sandbox's limits on memory, CPUs and processes, "+
		"until you pass --trust", len(theirs))
	for i := range running {
		if s := &running[i]; s.Source.Repository {
			s.Memory, s.CPUs, s.PIDs, shares = shares[0].Memory, shares[0].CPUs, shares[0].PIDs, shares[1:]
		}
	}
	return nil
}

// forward has the host reach a port of the sandbox's localhost.
func (p *Plan) forward(port uint16, byRepository bool) {
	ports := &p.Box.Settings.Project.Forwards
	if byRepository && p.Box.Settings.Gateway.Mode == network.None {
		ports = &p.Needs.offlinePorts
	}
	if !slices.Contains(*ports, port) {
		*ports = append(*ports, port)
	}
}

// forwardOfflinePorts keeps a repository from opening a way between the host and a sandbox that is to have none.
func (p *Plan) forwardOfflinePorts() error {
	if len(p.Needs.offlinePorts) == 0 {
		return nil
	}
	trusted, err := p.trusts(offlinePortsItem())
	if trusted {
		for _, port := range p.Needs.offlinePorts {
			p.forward(port, false)
		}
	} else if err == nil {
		p.Box.Host.Report.Warn("in the network mode none, the repository's ports are not forwarded to the host " +
			"until you pass --trust; `foundry ports` forwards one")
	}
	return err
}

// limitItems lists what the repository's services and ports may ask for, in any profile.
func (p *Plan) limitItems(found described) (request config.Request) {
	count, hasPorts := 0, found.spec != nil && len(found.spec.Ports) > 0
	for _, service := range found.services {
		if service.Source.Repository && service.Name != found.choice.Dev {
			count++
		}
		hasPorts = hasPorts || service.Source.Repository && len(service.Ports) > 0
	}
	if count > 1 {
		request = append(request, ownLimitsItem())
	}
	if hasPorts && p.Config.Config.Network.Mode == network.None {
		request = append(request, offlinePortsItem())
	}
	return request
}
