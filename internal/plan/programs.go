package plan

import (
	"context"
	"encoding/json"

	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/network/gateway"
)

// linkAddedPrograms puts the agents, tmux and gh on the sandbox's PATH. Nothing is fetched until one of them is run.
func linkAddedPrograms(box *record.Sandbox) error {
	settings, err := json.Marshal(guest.ProgramSettings{
		Links: "/foundry/tools/programs", URL: gateway.ProgramsURL, Proxy: gateway.ProxyAddress,
		Pinned: box.Settings.AgentVersions,
	})
	if err != nil {
		return err
	}
	if err := LinkPrograms(box, guest.AddedPrograms...); err != nil {
		return err
	}
	return WriteEtc(box, map[string][]byte{guest.ProgramsFile: settings})
}

// FetchProgram puts one of guest.AddedPrograms into the tool store, in the version that the sandbox runs.
func FetchProgram(ctx context.Context, box *record.Sandbox, name string) error {
	return ErrOffline
}
