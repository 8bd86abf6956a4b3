package plan

import (
	"context"
	"slices"

	"foundry/internal/record"
	"foundry/internal/toolchain"
)

// StoredTools lists the tool store, with the sandboxes that need each entry.
func StoredTools(ctx context.Context, host *record.Host) ([]toolchain.Entry, error) {
	entries, err := toolchain.Entries(ctx, host.Home)
	if err != nil {
		return nil, err
	}
	boxes, err := host.ReadAll()
	for i := range entries {
		entries[i].UsedBy = usersOf(entries[i], boxes)
	}
	return entries, err
}

// RemoveStoredTool removes an entry of the tool store, unless a sandbox or a command that runs needs it.
func RemoveStoredTool(ctx context.Context, host *record.Host, entry toolchain.Entry) (removed bool, err error) {
	return toolchain.Remove(ctx, host.Home, entry, func() (bool, error) {
		boxes, err := host.ReadAll()
		return len(usersOf(entry, boxes)) > 0, err
	})
}

func usersOf(entry toolchain.Entry, boxes []*record.Sandbox) (names []string) {
	for _, box := range boxes {
		s := box.Settings
		if slices.ContainsFunc(s.Tools, entry.Holds) || entry.Serves(box.Host.Home, s.AgentVersions, box.CreatedAt) {
			names = append(names, box.Name)
		}
	}
	return names
}
