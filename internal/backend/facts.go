package backend

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/fault"
)

// Facts is what foundry needs to know of a back end.
type Facts struct {
	Endpoint Endpoint
	// ID tells it from another that answers at the same endpoint later.
	ID string
	// Name is its product's, such as Docker.
	Name, Version, Kernel string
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
	// LimitsFix says how to give it the limits that it lacks.
	LimitsFix string
	// Runtimes are those that a container may ask for.
	Runtimes []string
	// NoNameServer says that containers can't look up each other's names.
	NoNameServer bool
	// ReopensTop says that RootKeeper.CloseTop holds for one start only.
	ReopensTop bool
	// NoNetwork says that its containers have no network at all, so that there is no isolation to prove.
	NoNetwork bool
	// Traps are its known faults, which need not stop every sandbox.
	Traps []Trap
}

// Trap is a known fault of a kind of back end, and the way round it.
type Trap struct {
	Problem, Fix string
	// Runtime, if set, is the only one that has the fault.
	Runtime string
}

// Weakness is something that a back end leaves out, and that the user may accept.
type Weakness string

// The weaknesses, as the setting engine.accept spells them.
const (
	NoSeccomp   Weakness = "seccomp"
	NoSwapLimit Weakness = "swap"
	Warnings    Weakness = "warnings"
)

// UnmarshalText refuses a word that would accept nothing.
func (w *Weakness) UnmarshalText(text []byte) error {
	if *w = Weakness(text); !slices.Contains([]Weakness{NoSeccomp, NoSwapLimit, Warnings}, *w) {
		return fmt.Errorf("%q is none of seccomp, swap and warnings", text)
	}
	return nil
}

// Refuse is the error of a back end that has the weakness, or nil if that is accepted. fix is the better way out.
func (w Weakness) Refuse(accepted []Weakness, problem, fix string) error {
	if slices.Contains(accepted, w) {
		return nil
	}
	return fault.New(fault.Engine, "%s", problem).
		Hint("%s, or accept it with `foundry config add engine.accept %s`", fix, w)
}

// Check refuses a back end that would quietly leave out part of a container's isolation, or one of its limits.
func (f Facts) Check(want Container) error {
	limits := want.Limits
	switch {
	case want.Runtime != "" && !f.hasRuntime(want.Runtime):
		return fault.New(fault.Engine, "this %s engine has no runtime %q, only %s",
			f.Name, want.Runtime, strings.Join(f.Runtimes, ", ")).
			Hint("add that runtime to the engine, or change the setting runtime")
	case limits.Memory > 0 && !f.LimitsMemory, limits.PIDs > 0 && !f.LimitsPIDs && !f.Endpoint.OnCluster():
		return fault.New(fault.Engine, "this %s engine can't limit memory and processes", f.Name).
			Hint("%s, or go without: `foundry config set resources.memory 0 && foundry config set resources.pids 0`",
				f.LimitsFix)
	case limits.CPUs > 0 && !f.LimitsCPU:
		return fault.New(fault.Engine, "this %s engine can't limit CPU time", f.Name).
			Hint("%s, or go without: give --cpus 0, or set resources.cpus to 0", f.LimitsFix)
	case limits.CPUs > float64(f.CPUs):
		return fault.New(fault.Usage, "%v CPUs is more than the %d that %s has", limits.CPUs, f.CPUs, f.Name).
			Hint("give a smaller --cpus, or 0 for no limit")
	}
	var unfiltered, swaps error
	if !f.Seccomp {
		unfiltered = NoSeccomp.Refuse(want.Accept, "this "+f.Name+" engine runs containers without a seccomp filter",
			"give the engine its default seccomp profile back")
	}
	if limits.Memory > 0 && !f.LimitsSwap {
		swaps = NoSwapLimit.Refuse(want.Accept,
			"this "+f.Name+" engine can't limit swap, so a sandbox at its memory limit would go on into swap",
			"boot its kernel with swapaccount=1")
	}
	return errors.Join(unfiltered, swaps)
}

// hasRuntime takes a shim of containerd's on trust, since an engine starts one that it doesn't list. A cluster
// checks the name itself.
func (f Facts) hasRuntime(name string) bool {
	return slices.Contains(f.Runtimes, name) || f.Endpoint.OnCluster() ||
		f.Name == "Docker" && strings.HasPrefix(name, "io.containerd.")
}

// Enforceable is limits, less those that the back end can't enforce.
func (f Facts) Enforceable(limits Limits) Limits {
	if !f.LimitsMemory {
		limits.Memory = 0
	}
	if !f.LimitsCPU {
		limits.CPUs = 0
	}
	if !f.LimitsPIDs {
		limits.PIDs = 0
	}
	return limits
}

// Shortfalls says in which ways a sandbox on this back end is weaker than usual, though it can be made.
func (f Facts) Shortfalls() (all []string) {
	if f.Remapped {
		all = append(all, "Docker's userns-remap doesn't apply to a sandbox, which has to write your files as you; "+
			"it still applies to services")
	}
	return all
}
