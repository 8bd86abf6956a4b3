package services

import (
	"cmp"
	"slices"
)

// Limits are what a container may use. Zero is no limit.
type Limits struct {
	Memory int64
	CPUs   float64
	PIDs   int64
}

// The least limits that an engine starts a container with. It takes a far smaller share of a CPU for no limit.
const (
	leastMemory = 6 << 20
	leastCPUs   = 0.01
	leastPIDs   = 32
)

// Limits returns the service's own limits where they are below the sandbox's.
func (s Service) Limits(sandbox Limits) Limits {
	return Limits{
		lower(s.Memory, sandbox.Memory, leastMemory), lower(s.CPUs, sandbox.CPUs, leastCPUs),
		lower(s.PIDs, sandbox.PIDs, leastPIDs),
	}
}

func lower[T int64 | float64](own, sandbox, least T) T {
	if own > 0 {
		return max(least, min(own, cmp.Or(sandbox, own)))
	}
	return sandbox
}

// Share returns the limits with which the services together stay within the sandbox's.
func Share(all []Service, sandbox Limits) []Limits {
	limits := make([]Limits, len(all))
	var memory, pids []*int64
	var cpus []*float64
	for i, service := range all {
		limits[i] = service.Limits(sandbox)
		memory, cpus = append(memory, &limits[i].Memory), append(cpus, &limits[i].CPUs)
		pids = append(pids, &limits[i].PIDs)
	}
	divide(memory, sandbox.Memory, leastMemory)
	divide(cpus, sandbox.CPUs, leastCPUs)
	divide(pids, sandbox.PIDs, leastPIDs)
	return limits
}

// divide leaves each what it asks for if that is below an equal part, and splits the rest among the others.
func divide[T int64 | float64](asked []*T, total, least T) {
	if total == 0 {
		return
	}
	slices.SortStableFunc(asked, func(a, b *T) int { return cmp.Compare(*a, *b) })
	for i, amount := range asked {
		*amount = min(*amount, max(least, total/T(len(asked)-i)))
		total -= *amount
	}
}
