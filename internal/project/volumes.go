package project

import (
	"fmt"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project/services"
	"foundry/state"
)

func checkVolumes(count int) error {
	if count > services.MaxMounts {
		return fault.New(fault.Config, "it asks for %d volumes, and the limit is %d", count, services.MaxMounts).
			Hint("keep the folders in fewer volumes")
	}
	return nil
}

// AddVolume mounts a volume in the dev container, unless it would hide something.
func (p *Project) AddVolume(volume services.Volume) error {
	target := volume.Target
	if err := config.Volume(target).Validate(); err != nil {
		return err
	}
	const hint = "a volume is for what a tool can fetch or build again, such as node_modules"
	below, inWorkspace := strings.CutPrefix(target, hostpath.Workspace+"/")
	if inWorkspace && p.in.Tree != nil && len(p.in.Tree.Names(below)) > 0 {
		return fault.New(fault.Config, "a volume at %s would hide files that git tracks", target).Hint(hint)
	}
	if slices.ContainsFunc(p.in.Copies, func(c hostpath.CopySpec) bool { return state.Within(c.Target, target) }) ||
		slices.ContainsFunc(p.in.Mounts, func(m hostpath.Mount) bool { return state.Within(target, m.Target) }) {
		return fault.New(fault.Config, "a volume at %s is in the way of a mount or a copy", target).Hint(hint)
	}
	if !slices.ContainsFunc(p.Setup.Volumes, func(v services.Volume) bool { return v.Target == target }) {
		p.Setup.Volumes = append(p.Setup.Volumes, volume)
	}
	return nil
}

func (p *Project) addConfigVolumes() error {
	folders := p.in.Config.Config.Volumes
	if err := checkVolumes(len(folders)); err != nil {
		var last config.Value
		for _, value := range p.in.Config.Values {
			if value.Key == "volumes" {
				last = value
			}
		}
		return fmt.Errorf("%s: %w", last.Place(), err)
	}
	for _, folder := range folders {
		if err := p.AddVolume(services.OwnVolume(backend.MainName, hostpath.GuestPath(string(folder)))); err != nil {
			return fault.New(fault.Config, "volumes: %w", err)
		}
	}
	return nil
}

// addDevVolumes adds the volumes of a file that expects the repository at top.
func (p *Project) addDevVolumes(volumes []services.Volume, top string) {
	for _, volume := range volumes {
		for _, prefix := range []string{top, "/workspaces/" + p.in.Source.Name} {
			volume.Target = strings.TrimPrefix(volume.Target, prefix+"/")
		}
		volume.Target = hostpath.GuestPath(volume.Target)
		if err := p.AddVolume(volume); err != nil {
			p.in.Report.Warn("a volume is left out: %v", err)
		}
	}
}
