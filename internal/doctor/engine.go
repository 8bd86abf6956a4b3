package doctor

import (
	"context"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

func (m *machine) reachEngine(ctx context.Context) Check {
	connect := m.host.CurrentEngine
	if m.box != nil {
		connect = m.box.Engine
	}
	engine, err := connect(ctx)
	if err == nil {
		m.facts, err = engine.Facts(ctx)
	}
	if err != nil {
		return failed(err, "start Docker")
	}
	m.engine = engine
	runtime := ""
	if m.config != nil {
		runtime = m.subject().Settings.Runtime
	}
	return describeEngine(m.facts, runtime)
}

func describeEngine(facts backend.Facts, runtime string) Check {
	check := ok("%s %s on %s at %s", facts.Name, facts.Version, facts.Arch, facts.Endpoint.Host)
	if facts.Rootless {
		check.Detail += ", rootless"
	}
	var fixes []string
	for _, trap := range facts.Traps {
		if trap.Runtime == "" || trap.Runtime == runtime {
			check.Detail, fixes = check.Detail+"; "+trap.Problem, append(fixes, trap.Fix)
		}
	}
	for _, shortfall := range facts.Shortfalls() {
		check.Detail = check.Detail + "; " + shortfall
		fixes = append(fixes, "use an engine without that, if it matters to you")
	}
	if len(fixes) > 0 {
		return warned(check.Detail, strings.Join(fixes, "; "))
	}
	return check
}

// subject is the sandbox that is examined, or else one that would be made now.
func (m *machine) subject() *record.Sandbox {
	if m.box != nil && m.box.Damage == nil {
		return m.box
	}
	box, limits := &record.Sandbox{Host: m.host}, m.config.Resources
	box.Docker.Endpoint = m.facts.Endpoint
	box.Settings = record.Settings{
		Memory: int64(limits.Memory), CPUs: limits.CPUs, PIDs: limits.PIDs, Pool: m.config.Network.Pool.Prefix,
		Runtime: m.config.Runtime, Accept: m.config.Engine.Accept,
	}
	return box
}

func (m *machine) enforcement(context.Context) Check {
	if m.engine == nil || m.config == nil {
		return skipped("needs the engine and the config")
	}
	box := m.subject()
	demands := plan.Demands(box)
	demands.Accept = plan.Accepted(box)
	if err := m.facts.Check(demands); err != nil {
		return failed(err, "")
	}
	m.enforces = true
	return describeEnforcement(m.facts, demands.Runtime)
}

func describeEnforcement(facts backend.Facts, runtime string) Check {
	listed := map[bool][]string{}
	for i, can := range []bool{facts.Seccomp, facts.LimitsMemory, facts.LimitsSwap, facts.LimitsCPU, facts.LimitsPIDs} {
		listed[can] = append(listed[can], []string{"system calls", "memory", "swap", "CPU time", "processes"}[i])
	}
	var parts []string
	if can := listed[true]; len(can) > 0 {
		parts = append(parts, "it can limit "+strings.Join(can, ", "))
	}
	if cannot := listed[false]; len(cannot) > 0 {
		parts = append(parts, "it can't limit "+strings.Join(cannot, ", "))
	}
	if !facts.LimitsMemory && !facts.LimitsPIDs {
		parts = append(parts, "without cgroups it can't pause a sandbox, so stop one before `rewind`")
	}
	if runtime != "" {
		parts = append(parts, "sandboxes run under "+runtime)
	} else if !facts.Endpoint.OnCluster() {
		parts = append(parts, "its runtimes are "+strings.Join(facts.Runtimes, ", "))
	}
	detail := strings.Join(parts, "; ")
	switch {
	case !facts.LimitsMemory || !facts.LimitsCPU || !facts.LimitsPIDs:
		return warned(detail, facts.LimitsFix)
	case !facts.Seccomp:
		return warned(detail, "give the engine its default seccomp profile back")
	case !facts.LimitsSwap:
		return warned(detail, "boot the engine's kernel with swapaccount=1")
	}
	return ok("%s", detail)
}

func (m *machine) isolation(ctx context.Context) Check {
	if !m.enforces {
		return skipped("needs an engine that can enforce your settings")
	}
	if m.endpoint().OnCluster() {
		return ok("a pod reached the one port that its NetworkPolicy opens, and not the one beside it").
			unless(m.prove(ctx), "foundry starts no pod in this namespace until that is mended")
	}
	return ok("a container reached its neighbour, and neither the engine's host nor another network").
		unless(m.prove(ctx), "foundry starts no sandbox on this engine until that is mended")
}

func (m *machine) prove(ctx context.Context) error {
	box := m.subject()
	if box == m.box {
		return sandbox.ProveIsolation(ctx, box, true)
	}
	// What the proof makes is labelled with the home's id.
	if m.host.Home.ID() == "" {
		if err := m.host.Home.Create(); err != nil {
			return err
		}
	}
	return plan.FindingFiles(m.host, func() (err error) {
		if box.Storage, err = plan.ChooseFiles(m.host, box.Docker.Endpoint); err != nil {
			return err
		}
		return sandbox.ProveIsolation(ctx, box, true)
	})
}
