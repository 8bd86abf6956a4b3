package plan

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"foundry/internal/backend"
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

// ServicesSpec describes the services, and all of the sandbox's volumes.
func ServicesSpec(box *record.Sandbox, engine backend.Facts) backend.Spec {
	spec, volumes := EmptySpec(box), slices.Clone(box.Settings.Project.Volumes)
	for _, service := range box.Settings.Project.Services {
		spec.Services = append(spec.Services, describeService(box, service, engine))
		volumes = append(volumes, service.Volumes...)
	}
	for _, mount := range VolumeMounts(box, volumes) {
		spec.Volumes = append(spec.Volumes, mount.Source)
	}
	return spec
}

// VolumeMounts gives volumes names that no other sandbox has.
func VolumeMounts(box *record.Sandbox, volumes []services.Volume) (mounts []backend.Mount) {
	for _, v := range volumes {
		sum := sha256.Sum256([]byte(v.Name))
		name := fmt.Sprintf("%s_%.40s-%x", box.ProjectName(), worktree.Slug(v.Name), sum[:4])
		mounts = append(mounts, backend.Mount{Source: name, Target: v.Target, ReadOnly: v.ReadOnly, Volume: true})
	}
	return mounts
}

func describeService(box *record.Sandbox, from services.Service, engine backend.Facts) backend.Service {
	limits := from.Limits(serviceLimits(box))
	if engine.CPUs > 0 {
		limits.CPUs = min(limits.CPUs, float64(engine.CPUs))
	}
	to := backend.Service{
		Container: backend.Container{
			Name: from.Name, Image: from.Image, Hostname: from.Hostname, Aliases: from.Aliases,
			Entrypoint: from.Entrypoint, Command: from.Command, Env: from.Env, Init: from.Init, Stdin: from.Stdin,
			User: from.User, WorkingDir: from.WorkingDir, StopSignal: from.StopSignal,
		},
		ReadOnly: from.ReadOnly, TTY: from.TTY, Restart: from.Restart, Tmpfs: from.Tmpfs, Platform: from.Platform,
		Health: (*backend.HealthCheck)(from.Health),
	}
	to.Limits = backend.Limits{Memory: limits.Memory, CPUs: limits.CPUs, PIDs: limits.PIDs, SharedMemory: from.ShmSize}
	placeOnNetwork(box, engine, &to.Container)
	for _, need := range from.DependsOn {
		to.Needs = append(to.Needs, backend.Need(need))
	}
	for i, copied := range from.Copies {
		mount := ownMount(engine, box.Path(CopyName(from, i)), copied.Target, readOnly)
		mount.File = !copied.Folder
		to.Mounts = append(to.Mounts, mount)
	}
	to.Mounts = append(to.Mounts, VolumeMounts(box, from.Volumes)...)
	return to
}

// ServicesFolder holds the copies that services mount. Only the host writes it.
const ServicesFolder = "services"

// CopyName is where a copy lies in the sandbox's folder.
func CopyName(service services.Service, nth int) string {
	return path.Join(ServicesFolder, fmt.Sprintf("%s-%d", service.Name, nth))
}
