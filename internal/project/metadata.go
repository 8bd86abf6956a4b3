package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/image/features"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/services"
)

// RemoteUser is whom a devcontainer expects to work as.
type RemoteUser struct {
	Name string
	// Probe is the devcontainer's userEnvProbe.
	Probe string
}

// UsesDevcontainer reports whether a devcontainer.json describes the sandbox.
func (p *Project) UsesDevcontainer() bool { return p.spec != nil }

// ApplyMetadata lays the devcontainer over what its image's label says, which includes its Features. The user has no
// Name if the devcontainer has chosen neither a user nor the image. A label that can't be used is only a warning.
// own has the variables that the sandbox has in any case, which the label may extend but not replace.
func (p *Project) ApplyMetadata(
	ctx context.Context, image backend.ImageConfig, own config.Variables,
) (RemoteUser, error) {
	entries, err := devcontainer.ReadMetadata(ctx, image.Labels[features.MetadataLabel], p.in.variables(nil))
	if err = cmp.Or(err, p.checkMetadata(entries)); ctx.Err() != nil {
		return RemoteUser{}, context.Cause(ctx)
	} else if err != nil {
		p.in.Report.Warn("the image's label %s is left out: %v", features.MetadataLabel, err)
		entries = nil
	}
	var create, start []devcontainer.Stage
	for _, entry := range entries {
		reportChanges(p.in.Report, entry.File, entry.Refused, entry.Rewritten, entry.Ignored)
		p.ports.addDevcontainer(entry, p.Setup.Services)
		create, start = append(create, entry.Create...), append(start, entry.Start...)
	}
	for _, stage := range slices.Concat(create, start) {
		for i := range stage {
			stage[i].Dir = cmp.Or(p.commandDir, stage[i].Dir)
		}
	}
	p.Create = devcontainer.MergeStages(create, p.Create)
	p.Setup.Start = devcontainer.MergeStages(start, p.Setup.Start)

	user, containerUser := RemoteUser{p.spec.RemoteUser, p.spec.UserEnvProbe}, p.containerUser
	for _, entry := range slices.Backward(entries) {
		for name := range own {
			itself := "${containerEnv:" + name
			if !strings.Contains(entry.ContainerEnv[name], itself) {
				delete(entry.ContainerEnv, name)
			}
			if value := entry.RemoteEnv[name]; value == nil || !strings.Contains(*value, itself) {
				delete(entry.RemoteEnv, name)
			}
		}
		addMissing(p.env.container, entry.ContainerEnv)
		addMissing(p.env.remote, entry.RemoteEnv)
		addMissing(p.ports.attributes, entry.PortsAttributes)
		p.addDevVolumes(volumesOf(entry), p.top)
		user.Name, user.Probe = cmp.Or(user.Name, entry.RemoteUser), cmp.Or(user.Probe, entry.UserEnvProbe)
		containerUser = cmp.Or(containerUser, entry.ContainerUser)
	}
	hasFeatures := p.Setup.Features != nil && len(p.Setup.Features.Requests) > 0
	if user.Name = cmp.Or(user.Name, containerUser); p.ImageFromDevcontainer || hasFeatures {
		user.Name = cmp.Or(user.Name, image.User, "root")
	}
	hasPorts := func(entry *devcontainer.Spec) bool { return len(entry.Ports)+len(entry.PortsAttributes) > 0 }
	if !slices.ContainsFunc(entries, hasPorts) {
		return user, nil
	}
	return user, p.settlePorts()
}

// checkMetadata refuses what would pass a limit, or fail later.
func (p *Project) checkMetadata(entries []*devcontainer.Spec) error {
	ports, volumes := len(p.ports.forwards)+len(p.ports.withheld), len(p.Setup.Volumes)
	for _, entry := range entries {
		ports, volumes = ports+len(entry.Ports), volumes+len(entry.Volumes)
		env := config.Variables{}
		maps.Copy(env, entry.ContainerEnv)
		for name, value := range entry.RemoteEnv {
			env[name] = *cmp.Or(value, new(""))
		}
		if err := cmp.Or(checkPorts(ports), checkVolumes(volumes), env.Validate()); err != nil {
			return fmt.Errorf("%s: %w", entry.File, err)
		}
	}
	return nil
}

// AddProfile adds the variables of the remote user's profile, below all that is stated.
func (p *Project) AddProfile(env map[string]string) { addMissing(p.env.container, env) }

func addMissing[M ~map[string]V, V any](to, from M) {
	for key, value := range from {
		if _, set := to[key]; !set {
			to[key] = value
		}
	}
}

func volumesOf(spec *devcontainer.Spec) (volumes []services.Volume) {
	for _, volume := range spec.Volumes {
		volumes = append(volumes, services.Volume{Name: cmp.Or(volume.Name, volume.Target), Target: volume.Target})
	}
	return volumes
}
