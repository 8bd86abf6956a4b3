package doctor

import (
	"context"
	"strings"

	"foundry/internal/guest"
	"foundry/internal/toolchain"
)

// programs tells which of the agents, tmux and gh the tool store has for an image that lacks them.
func (m *machine) programs(ctx context.Context) Check {
	if m.engine == nil || m.config == nil {
		return skipped("needs the engine and the config")
	}
	facts, err := m.engine.Facts(ctx)
	if err != nil {
		return failed(err, "start Docker")
	}
	pinned := m.config.Agents.Versions.Pinned()
	if m.box != nil {
		pinned = m.box.Settings.AgentVersions
	}
	store := toolchain.Programs{Root: toolchain.Root(m.host.Home, facts.Arch)}
	var fetched, missing []string
	for _, name := range guest.AddedPrograms {
		if version := store.Version(name, pinned[name]); version != "" {
			fetched = append(fetched, name+" "+version)
		} else {
			missing = append(missing, strings.TrimSpace(name+" "+pinned[name]))
		}
	}
	var parts []string
	if len(fetched) > 0 {
		parts = append(parts, "foundry has "+strings.Join(fetched, ", "))
	}
	if len(missing) > 0 {
		parts = append(parts, "first use or `foundry build` fetches "+strings.Join(missing, ", "))
	}
	return ok("for an image that lacks them, %s", strings.Join(parts, "; "))
}
