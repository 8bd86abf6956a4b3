package compose

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/system"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/timing"
)

// Facts asks the engine about itself, once.
func (e *engine) Facts(ctx context.Context) (backend.Facts, error) {
	e.factsLock.Lock()
	defer e.factsLock.Unlock()
	if e.facts != nil {
		return *e.facts, nil
	}
	defer timing.Step(ctx, "ask Docker about itself")()
	ask := e.askDocker
	if e.podman {
		ask = e.askPodman
	}
	facts, err := ask(ctx)
	if err != nil {
		return backend.Facts{}, err
	}
	facts.Endpoint, e.facts = e.messages.endpoint, &facts
	return facts, nil
}

func (e *engine) askDocker(ctx context.Context) (backend.Facts, error) {
	info, err := e.api.Info(ctx)
	if err != nil {
		return backend.Facts{}, e.messages.failure("ask Docker about itself", err)
	}
	if at := e.messages.endpoint; info.OSType != "linux" {
		return backend.Facts{}, fault.New(fault.Engine, "the engine at %s runs %s containers", at.Host, info.OSType).
			Hint("switch it to Linux containers")
	}
	return dockerFacts(info), nil
}

func dockerFacts(info system.Info) backend.Facts {
	has := func(option string) bool {
		named := func(given string) bool { return strings.HasPrefix(given, "name="+option) }
		return slices.ContainsFunc(info.SecurityOptions, named)
	}
	facts := backend.Facts{
		ID: info.ID, Name: "Docker", Version: info.ServerVersion, Kernel: info.KernelVersion, CPUs: info.NCPU,
		Arch:     strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(info.Architecture),
		Rootless: has("rootless"), Remapped: has("userns"), SELinux: has("selinux"),
		Seccomp:      has("seccomp") && !has("seccomp,profile=unconfined"),
		LimitsMemory: info.MemoryLimit, LimitsSwap: info.SwapLimit,
		LimitsCPU: info.CPUCfsQuota, LimitsPIDs: info.PidsLimit,
		LimitsFix: limitsFix(has("rootless"), info.CgroupVersion == "2"),
		Runtimes:  slices.Sorted(maps.Keys(info.Runtimes)),
	}
	if strings.HasPrefix(info.DockerRootDir, "/var/snap/") {
		facts.Traps = append(facts.Traps, backend.Trap{
			Problem: "this is the snap of Docker, which is known not to start containers with no-new-privileges",
			Fix:     "if `foundry new` fails, install Docker from your distribution's or Docker's own packages",
		})
	}
	if info.OperatingSystem == "OrbStack" {
		facts.Traps = append(facts.Traps, backend.Trap{
			Problem: "OrbStack is known to let containers of different networks reach each other",
			Fix:     "if the proof of isolation fails, use Colima, Docker Desktop or a Podman machine",
		})
	}
	for _, name := range facts.Runtimes {
		if runtime := info.Runtimes[name]; path.Base(runtime.Path) == "runsc" {
			facts.Traps = append(facts.Traps, gVisorTraps(name, runtime.Args)...)
		}
	}
	return facts
}

func gVisorTraps(runtime string, args []string) (traps []backend.Trap) {
	if slices.Contains(args, "--network=host") {
		traps = append(traps, backend.Trap{
			Runtime: runtime, Problem: "with gVisor's --network=host a sandbox may not listen for DNS, and can't start",
			Fix: "take that out of the runtimeArgs of " + runtime + " in daemon.json",
		})
	}
	if !slices.Contains(args, "--overlay2=none") {
		traps = append(traps, backend.Trap{
			Runtime: runtime, Problem: "gVisor forgets what sudo has installed when a sandbox stops",
			Fix: "add --overlay2=none to the runtimeArgs of " + runtime + " in daemon.json",
		})
	}
	return traps
}

// limitsFix says how an engine gets the cgroup controllers that it lacks.
func limitsFix(rootless, cgroupV2 bool) string {
	switch {
	case !rootless:
		return "enable the cgroup controllers memory, pids and cpu in its kernel"
	case !cgroupV2:
		return "a rootless engine needs cgroup v2 for that: boot with systemd.unified_cgroup_hierarchy=1"
	}
	return "run the engine under systemd, with `Delegate=cpu memory pids` in a drop-in file for user@.service"
}
