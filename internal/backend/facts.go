package backend

import "foundry/internal/fault"

// Facts is what foundry needs to know of a back end.
type Facts struct {
	Endpoint Endpoint
	// ID tells it from another that answers at the same endpoint later.
	ID      string
	Version string
	// Arch is its CPU as Go names it.
	Arch     string
	CPUs     int
	Rootless bool
	Remapped bool // users are shifted by userns-remap
	SELinux  bool
	// Seccomp says that containers get a filter on their system calls.
	Seccomp bool
	// These are false where the kernel can't enforce that limit.
	LimitsMemory, LimitsSwap, LimitsCPU, LimitsPIDs bool
	// Snap marks Ubuntu's snap package of Docker.
	Snap bool
}

// Check refuses a back end that would quietly leave out part of the isolation, or one of the limits.
func (f Facts) Check(limits Limits) error {
	switch {
	case !f.Seccomp:
		return fault.New(fault.Engine, "this Docker engine runs containers without a seccomp filter").
			Hint("take seccomp-profile out of its daemon.json, or use an engine that was built with seccomp")
	case limits.Memory > 0 && !f.LimitsMemory, limits.PIDs > 0 && !f.LimitsPIDs:
		return fault.New(fault.Engine, "this Docker engine can't limit memory and processes").
			Hint("give it cgroup v2 with those controllers, or go without: " +
				"set resources.memory and resources.pids to 0")
	case limits.CPUs > 0 && !f.LimitsCPU:
		return fault.New(fault.Engine, "this Docker engine can't limit CPU time").
			Hint("give it the cgroup controller cpu, or go without: --cpus 0")
	case limits.CPUs > float64(f.CPUs):
		return fault.New(fault.Usage, "%v CPUs is more than the %d that Docker has", limits.CPUs, f.CPUs).
			Hint("give a smaller --cpus, or 0 for no limit")
	}
	return nil
}

// Shortfalls says in which ways a sandbox on this back end is weaker than usual, though it can be made.
func (f Facts) Shortfalls() (all []string) {
	if f.LimitsMemory && !f.LimitsSwap {
		all = append(all, "Docker can't limit swap, so a sandbox that reaches its memory limit goes on into swap")
	}
	if f.Remapped {
		all = append(all, "Docker's userns-remap doesn't apply to a sandbox, which has to write your files as you; "+
			"it still applies to services")
	}
	return all
}
