package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/network"
	"foundry/network/gateway"
)

// linkAddedPrograms puts the agents, tmux and gh on the sandbox's PATH. Nothing is fetched until one of them is run.
func linkAddedPrograms(box *record.Sandbox) error {
	settings, err := json.Marshal(guest.ProgramSettings{
		Links: path.Join(toolchain.GuestDir, toolchain.ProgramsFolder),
		URL:   gateway.ProgramsURL, Proxy: gateway.ProxyAddress, Pinned: box.Settings.AgentVersions,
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
	err := WithToolStore(ctx, box, func(store *toolchain.Store) error {
		programs := toolchain.Programs{Root: store.Root()}
		_, err := programs.Fetch(ctx, store, name, box.Settings.AgentVersions[name], false)
		return err
	})
	if errors.Is(err, ErrOffline) || errors.Is(err, ErrHostRefused) {
		return fault.New(fault.Failed, "%w", err).
			Hint("run `foundry build` on the host, once that is online, to fetch it for all sandboxes")
	}
	return err
}

// Program is what an update has left of one of guest.AddedPrograms. Its JSON is a contract.
type Program struct {
	Name string `json:"name"`
	// Version is "" if none has been fetched.
	Version string `json:"version"`
	Pinned  bool   `json:"pinned"`
	Updated bool   `json:"updated"` // by this call
	// Problem says why it may be out of date or missing.
	Problem record.Problem `json:"problem,omitzero"`
}

// UpdatePrograms fetches the latest of each added program, or the version that the user's config pins, and also those
// that sandboxes have pinned. As with the build of an image, no sandbox's network rules apply.
func UpdatePrograms(ctx context.Context, host *record.Host, cfg config.Config) (all []Program, err error) {
	boxes, err := host.ReadAll()
	if err != nil {
		return nil, err
	}
	pinned := cfg.Agents.Versions.Pinned()
	for _, name := range guest.AddedPrograms {
		pins := []string{pinned[name]}
		for _, box := range boxes {
			if pin := box.Settings.AgentVersions[name]; !slices.Contains(pins, pin) {
				pins = append(pins, pin)
			}
		}
		for _, pin := range pins {
			all = append(all, Program{Name: name, Version: pin, Pinned: pin != ""})
		}
	}
	none := &record.Sandbox{Host: host}
	none.Settings.Gateway = gatewayd.Settings{Mode: network.Limited, ConnectTo: cfg.Network.ConnectTo}
	err = WithToolStore(ctx, none, func(store *toolchain.Store) error {
		for i := range all {
			if all[i].update(ctx, store); ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		return nil
	})
	return all, err
}

func (p *Program) update(ctx context.Context, store *toolchain.Store) {
	programs, pin := toolchain.Programs{Root: store.Root()}, p.Version
	before := programs.Version(p.Name, pin)
	version, err := programs.Fetch(ctx, store, p.Name, pin, true)
	p.Version = cmp.Or(version, before)
	if p.Updated = p.Version != before; err != nil {
		p.Problem = record.Problem{Message: err.Error(), Hint: fault.HintOf(err)}
	}
}
