package plan

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/compose"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/worktree"
)

// localNames are the names on the sandbox's own network, which need no proxy.
func localNames(box *record.Sandbox) []string {
	names := slices.Clone(box.Settings.Project.Aliases)
	for _, service := range box.Settings.Project.Services {
		names = slices.Concat(names, []string{service.Name}, service.Aliases)
	}
	return names
}

// AddNeeds describes the services, and what the dev container has for their sake.
func AddNeeds(box *record.Sandbox, project *types.Project, engine compose.Facts) {
	needs := box.Settings.Project
	if dev, ok := project.Services[compose.DevService]; ok {
		if len(needs.Aliases) > 0 {
			dev.Networks[compose.Network] = &types.ServiceNetworkConfig{Aliases: needs.Aliases}
		}
		dev.Volumes = append(dev.Volumes, MountVolumes(box, project, needs.Volumes)...)
		project.Services[compose.DevService] = dev
	}
	for _, service := range needs.Services {
		described := describeService(box, service, engine)
		described.Volumes = append(described.Volumes, MountVolumes(box, project, service.Volumes)...)
		project.Services[service.Name] = described
	}
}

// MountVolumes declares volumes under names that no other sandbox has.
func MountVolumes(box *record.Sandbox, project *types.Project, volumes []services.Volume) (mounts []types.ServiceVolumeConfig) {
	for _, volume := range volumes {
		sum := sha256.Sum256([]byte(volume.Name))
		name := fmt.Sprintf("%s_%.40s-%x", box.ProjectName(), worktree.Slug(volume.Name), sum[:4])
		if project.Volumes == nil {
			project.Volumes = types.Volumes{}
		}
		project.Volumes[name] = types.VolumeConfig{Name: name, Labels: box.Owner().Labels()}
		mounts = append(mounts, compose.Volume(name, volume.Target, volume.ReadOnly))
	}
	return mounts
}

func describeService(box *record.Sandbox, from services.Service, engine compose.Facts) types.ServiceConfig {
	to := compose.Confined(from.Name, from.Image, box.Owner())
	to.ContainerName, to.Hostname = box.ServiceContainer(from.Name), from.Hostname
	to.Entrypoint, to.Command, to.Environment = from.Entrypoint, from.Command, types.Mapping(from.Env).ToMappingWithEquals()
	to.User, to.WorkingDir, to.StopSignal = from.User, from.WorkingDir, from.StopSignal
	to.Init, to.ReadOnly, to.StdinOpen, to.Tty, to.Tmpfs = &from.Init, from.ReadOnly, from.Stdin, from.TTY, from.Tmpfs
	to.Networks = map[string]*types.ServiceNetworkConfig{compose.Network: {Aliases: from.Aliases}}
	limits := from.Limits(record.ServiceLimits(box))
	to.MemLimit = types.UnitBytes(limits.Memory)
	to.MemSwapLimit, to.ShmSize, to.PidsLimit = to.MemLimit, types.UnitBytes(from.ShmSize), limits.PIDs
	if to.CPUS = float32(limits.CPUs); engine.CPUs > 0 {
		to.CPUS = min(to.CPUS, float32(engine.CPUs))
	}
	if from.Restart {
		// With "always", the engine would start it without its sandbox.
		to.Restart = types.RestartPolicyOnFailure
	}
	if check := from.Health; check != nil {
		to.HealthCheck = &types.HealthCheckConfig{
			Test: check.Test, Interval: new(types.Duration(check.Interval)), Timeout: new(types.Duration(check.Timeout)),
			StartPeriod: new(types.Duration(check.StartPeriod)), Retries: &check.Retries,
		}
	}
	to.DependsOn = types.DependsOnConfig{}
	for _, need := range from.Needs {
		to.DependsOn[need.Service] = types.ServiceDependency{Condition: need.Condition, Required: !need.Optional}
	}
	for i, copied := range from.Copies {
		bind := compose.Bind(box.Path(CopyName(from, i)), copied.Target, true)
		to.Volumes = append(to.Volumes, relabel(engine, bind)...)
	}
	return to
}

// ServicesFolder holds the copies that services mount. Only the host writes it.
const ServicesFolder = "services"

// CopyName is where a copy lies in the sandbox's folder.
func CopyName(service services.Service, nth int) string {
	return path.Join(ServicesFolder, fmt.Sprintf("%s-%d", service.Name, nth))
}
