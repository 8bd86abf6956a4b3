package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/network"
	"foundry/network/gateway"
)

// linkAddedPrograms puts the agents and their hook, tmux and gh on the sandbox's PATH. Nothing is fetched until one
// of them is run.
func linkAddedPrograms(box *record.Sandbox) error {
	settings, err := json.Marshal(guest.ProgramSettings{
		Links: path.Join(toolchain.GuestDir, toolchain.ProgramsFolder),
		URL:   gateway.ProgramsURL, Proxy: gateway.ProxyAddress, Pinned: box.Settings.AgentVersions,
	})
	if err != nil {
		return err
	}
	if err := LinkPrograms(box, append([]string{guest.Hook}, guest.AddedPrograms...)...); err != nil {
		return err
	}
	return WriteEtc(box, map[string][]byte{guest.ProgramsFile: settings})
}

// FetchProgram puts one of guest.AddedPrograms into the tool store, in the version that the sandbox runs.
// The sandbox chooses only among those names, so its rules don't apply, unless it is to have no network at all.
func FetchProgram(ctx context.Context, box *record.Sandbox, name string) error {
	own := box.Settings.Gateway
	fetcher := withoutRules(box.Host, own.ConnectTo)
	fetcher.Docker, fetcher.Storage, fetcher.Settings.ImageFlag = box.Docker, box.Storage, box.Settings.ImageFlag
	fetcher.Settings.Gateway.HostEnv = own.HostEnv
	if own.Mode == network.None {
		fetcher.Settings.Gateway.Mode = network.None
	}
	err := WithToolStore(ctx, fetcher, func(store *toolchain.Store) error {
		programs := toolchain.Programs{Root: store.Root()}
		pin := box.Settings.AgentVersions[name]
		_, err := programs.Fetch(ctx, store, name, pin, false)
		receiver := fetcher
		if box.Docker.OnCluster() {
			receiver = box
		}
		// The program may be there although its Node is not.
		return errors.Join(err, sendTools(ctx, receiver, store, programs.Tools(name, pin)))
	})
	if errors.Is(err, ErrOffline) {
		return fault.New(fault.Failed, "%w", err).
			Hint("run `foundry build` on the host, once that is online, to fetch it for all sandboxes")
	}
	return err
}

// withoutRules stands in for a sandbox in a download that is the host's own, like those of an image's build.
func withoutRules(host *record.Host, connectTo map[string]string) *record.Sandbox {
	box := &record.Sandbox{Host: host}
	box.Settings.Gateway = gatewayd.Settings{Mode: network.Limited, ConnectTo: connectTo}
	return box
}

// withHostDownloads calls use with a stand-in such as withoutRules gives, for the current engine.
func withHostDownloads(host *record.Host, cfg config.Config, use func(*record.Sandbox) error) error {
	return FindingFiles(host, func() error {
		at, err := host.Driver.Find(host.Getenv)
		if err != nil {
			return err
		}
		box := withoutRules(host, cfg.Network.ConnectTo)
		box.Storage = chooseFiles(host, cfg, at)
		return use(box)
	})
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
// that sandboxes have pinned.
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
	err = withHostDownloads(host, cfg, func(box *record.Sandbox) error {
		return WithToolStore(ctx, box, func(store *toolchain.Store) error {
			for i := range all {
				if err := all[i].update(ctx, store); ctx.Err() != nil || err != nil {
					return cmp.Or(context.Cause(ctx), err)
				}
			}
			return nil
		})
	})
	return all, err
}

// update notes a failure in p, unless the engine can't see the host's folders.
func (p *Program) update(ctx context.Context, store *toolchain.Store) error {
	programs, pin := toolchain.Programs{Root: store.Root()}, ""
	if p.Pinned {
		pin = p.Version
	}
	before := programs.Version(p.Name, pin)
	version, err := programs.Fetch(ctx, store, p.Name, pin, true)
	if fault.CodeOf(err) == backend.CodeUnseen {
		return err
	}
	p.Version = cmp.Or(version, before)
	if p.Updated = p.Version != before; err != nil {
		p.Problem = record.Problem{Message: err.Error(), Hint: fault.HintOf(err)}
	}
	return nil
}
