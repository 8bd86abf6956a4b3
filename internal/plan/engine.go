package plan

import (
	"context"
	"io"
	"net/netip"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/record"
)

// Demands is what a sandbox's settings ask of its engine, for backend.Facts.Check.
func Demands(box *record.Sandbox) backend.Container {
	return backend.Container{Limits: limitsOf(box), Runtime: box.Settings.Runtime, Accept: box.Settings.Accept}
}

// Accepted is what the engine may leave out of a container that is made for the sandbox now. Today's config counts
// beside the record, since the engine may have changed, and its refusal tells the user to change the config.
func Accepted(box *record.Sandbox) []backend.Weakness {
	accepted := slices.Concat(box.Settings.Accept, neverChecked(box))
	// A broken config accepts no more, and must not keep a sandbox's work from being saved.
	if cfg, err := box.Host.UserConfig(); err == nil {
		accepted = append(accepted, cfg.Engine.Accept...)
	}
	return accepted
}

// neverChecked is what the foundry that made the sandbox let any engine do.
func neverChecked(box *record.Sandbox) []backend.Weakness {
	if box.Version != 1 {
		return nil
	}
	return []backend.Weakness{backend.NoSwapLimit, backend.Warnings}
}

// checkEngine refuses an engine that can't do what the sandbox asks, and records what it may leave out.
func checkEngine(box *record.Sandbox, engine backend.Facts, cfg config.Config) error {
	// This is about the engine, which may have changed since the sandbox was made.
	box.Settings.Accept = cfg.Engine.Accept
	refusal := engine.Check(Demands(box))
	box.Settings.Accept = slices.Concat(cfg.Engine.Accept, neverChecked(box))
	err := engine.Check(Demands(box))
	if err == nil && refusal != nil {
		box.Host.Report.Warn("%v", refusal)
	}
	return err
}

// placeOnNetwork gives one of the sandbox's own containers its runtime. Where containers can't ask the engine for each
// other's names, it also gets a fixed address, and those of the others in its /etc/hosts. Another runtime may have a
// network stack of its own, as gVisor has, from which the engine's name server is out of reach.
func placeOnNetwork(box *record.Sandbox, engine backend.Facts, container *backend.Container) {
	container.Runtime, container.Accept = box.Settings.Runtime, box.Settings.Accept
	project := box.Settings.Project
	if !engine.NoNameServer && box.Settings.Runtime == "" || len(project.Services)+len(project.Aliases) == 0 ||
		!box.Subnet.IsValid() {
		return
	}
	container.Hosts = map[string]netip.Addr{}
	// The subnet's first address is the one that a host would have.
	address := box.Subnet.Addr().Next()
	add := func(name string, aliases []string) {
		if address = address.Next(); name == container.Name {
			container.Address = address
		}
		for _, known := range slices.Concat([]string{name}, aliases) {
			container.Hosts[known] = address
		}
	}
	add(backend.MainName, project.Aliases)
	for _, service := range project.Services {
		add(service.Name, service.Aliases)
	}
}

// StartProofHelper starts a helper for the proof of isolation on a network, and returns the stream to its guest.
func StartProofHelper(ctx context.Context, box *record.Sandbox, image, network string) (io.ReadWriteCloser, error) {
	facts, err := box.EngineFacts(ctx)
	if err != nil {
		return nil, err
	}
	helper := bareContainer(image)
	helper.Network = network
	if network == backend.HostNetwork {
		// Only the engine's usual runtime, with the host's users, is sure to be on the host's own network.
		helper.UsualRuntime, helper.HostUsers = true, facts.Remapped
	}
	return StartOfflineHelper(ctx, box, helper, box.Host.Owner())
}
