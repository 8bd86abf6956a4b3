package plan

import (
	"foundry/compose"
	"foundry/internal/fault"
	"foundry/internal/record"
)

// ErrNoSeccomp is the refusal of an engine that leaves system calls unfiltered.
var ErrNoSeccomp = fault.New(fault.Engine, "this Docker engine runs containers without a seccomp filter").
	Hint("take seccomp-profile out of its daemon.json, or use an engine that was built with seccomp")

// checkEnforced refuses an engine that would quietly leave out part of the isolation.
func checkEnforced(s record.Settings, engine compose.Facts) error {
	switch {
	case !engine.Seccomp:
		return ErrNoSeccomp
	case s.Memory > 0 && !engine.LimitsMemory, s.PIDs > 0 && !engine.LimitsPIDs:
		return fault.New(fault.Engine, "this Docker engine can't limit memory and processes").
			Hint("give it cgroup v2 with those controllers, or go without: set resources.memory and resources.pids to 0")
	case s.CPUs > 0 && !engine.LimitsCPU:
		return fault.New(fault.Engine, "this Docker engine can't limit CPU time").
			Hint("give it the cgroup controller cpu, or go without: --cpus 0")
	case s.CPUs > float64(engine.CPUs):
		return fault.New(fault.Usage, "%v CPUs is more than the %d that Docker has", s.CPUs, engine.CPUs).
			Hint("give a smaller --cpus, or 0 for no limit")
	}
	return nil
}

// Shortfalls says in which ways a sandbox on this engine is weaker than usual, though it can be made.
func Shortfalls(engine compose.Facts) (all []string) {
	if engine.LimitsMemory && !engine.LimitsSwap {
		all = append(all, "Docker can't limit swap, so a sandbox that reaches its memory limit goes on into swap")
	}
	if engine.Remapped {
		all = append(all, "Docker's userns-remap doesn't apply to a sandbox, which has to write your files as you; "+
			"it still applies to services")
	}
	return all
}
