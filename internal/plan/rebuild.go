package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/network"
	"foundry/state"
)

// Amendment is what the user asks of a sandbox that exists.
type Amendment struct {
	// Request has the flags that were typed. Those that choose a name, a commit or its files don't count.
	Request
	// Forget names those of KeptFlags whose earlier values go.
	Forget []string
}

// Again is With for a sandbox that exists: it lays the amendment over the flags that old was made with,
// and those over today's config. The plan's sandbox has old's id, name, branch and base.
func Again(ctx context.Context, old *record.Sandbox, amendment Amendment, use func(*Plan) error) error {
	host := old.Host
	cfg, err := host.UserConfig()
	if err != nil {
		return err
	}
	if amendment.Request, err = amendment.withEnvFiles(ctx, old, cfg); err != nil {
		return err
	}
	typed, err := amendment.resolved(host.Getenv)
	if err := cmp.Or(amendment.check(), err); err != nil {
		return err
	}
	kept, err := flagsOf(ctx, old, amendment)
	if err != nil {
		return err
	}
	request := kept.overlaid(typed, amendment.Forget)
	request.Ports, request.Copies, request.Command = typed.Ports, typed.Copies, typed.Command
	request.Trust, request.follows = typed.Trust, kept.From
	p := &Plan{
		Request: request, Box: &record.Sandbox{Record: old.Record, Host: host}, Previous: old, amendment: amendment,
		trust: trustIn(host, old.Source, typed.Trust), base: newBase(host, old.Source, cfg, request),
	}
	p.Box.Version, p.Box.Stopped, p.Box.SetUpFailed = record.Version, false, false
	findCommit := func(ctx context.Context) error { return p.base.follow(ctx, old, kept.From) }
	return p.finish(ctx, findCommit, func(p *Plan) error {
		p.Box.Base, p.Box.ProjectCommit = old.Base, p.base.commit
		if err := amendment.checkNoServiceIsLost(old, p.Box); err != nil {
			return err
		}
		p.base.noteOwnSettings(ctx, old)
		return use(p)
	})
}

func flagsOf(ctx context.Context, box *record.Sandbox, amendment Amendment) (flags Request, err error) {
	if box.Flags == nil {
		return inferFlags(ctx, box, amendment)
	}
	if err := json.Unmarshal(box.Flags, &flags); err != nil {
		return flags, fault.New(state.CodeDamaged, "the flags in %s can't be read: %w", box.Path(record.StateFile), err)
	}
	return flags, nil
}

// applyResolved is applyConfig, with what a sandbox that exists keeps whatever the config says.
func (p *Plan) applyResolved(ctx context.Context, resolved *config.Result) error {
	if p.Previous == nil {
		return p.applyConfig(ctx, resolved.Config)
	}
	p.amendment.keepIsolation(p.Previous, &p.Request, resolved)
	before, s := p.Previous.Settings, &p.Box.Settings
	for _, mount := range before.Mounts {
		if slices.Contains(p.Request.Mounts, mountSpec(mount)) {
			if err := mount.Recheck(); err != nil {
				return fault.New(fault.CodeOf(err), "%w", err).
					Hint("put it back, or drop the mounts with --forget mount")
			}
		}
	}
	if err := p.applyConfig(ctx, resolved.Config); err != nil {
		return err
	}
	s.Git.Submodules = before.Git.Submodules
	// The agents' settings in the home hold the placeholders.
	for i, grant := range s.Gateway.Grants {
		same := func(old credentials.Grant) bool { return old.Env == grant.Env && old.Provider == grant.Provider }
		if at := slices.IndexFunc(before.Gateway.Grants, same); at >= 0 {
			s.Gateway.Grants[i].Placeholder = before.Gateway.Grants[at].Placeholder
		}
	}
	// A copy may land on work, so the config's are made only where nothing is yet.
	configured := len(p.copies) - len(p.Request.Copies)
	free, err := withoutTaken(ctx, p.Previous, p.copies[:configured])
	if err != nil {
		return err
	}
	p.copies = slices.Concat(free, p.copies[configured:])
	if !p.Request.AllowDangerousMount || p.amendment.AllowDangerousMount {
		return nil
	}
	return checkNewPaths(ctx, p.Previous, p.Box, p.Config, p.copies)
}

// keepIsolation lets neither the network mode, the root nor the runtime open up just because a key is gone.
func (a Amendment) keepIsolation(old *record.Sandbox, request *Request, resolved *config.Result) {
	cfg, report := &resolved.Config, old.Host.Report
	narrowestFirst := []network.Mode{network.None, network.HostOnly, network.Limited}
	mode := old.Settings.Gateway.Mode
	wider := slices.Index(narrowestFirst, cfg.Network.Mode) > slices.Index(narrowestFirst, mode)
	if wider && request.Network == "" && !slices.Contains(a.Forget, "network") {
		report.Note("%s keeps the network mode %s; --network %s widens it", old.Name, mode, cfg.Network.Mode)
		cfg.Network.Mode = mode
	}
	if cmp.Or(request.Network, cfg.Network.Mode) == network.None {
		request.Allow = a.Allow
	}
	stated := func(v config.Value) bool { return v.Key == "root" && v.Layer != config.BuiltIn }
	byUser := slices.ContainsFunc(resolved.Values, stated) && !resolved.SetByRepository("root")
	if !old.Settings.WritableRoot && cfg.Root == config.WritableRoot && !byUser {
		report.Note("%s keeps its read-only root; `root: writable` in your config opens it", old.Name)
		cfg.Root = config.ReadOnlyRoot
	}
	if runtime := old.Settings.Runtime; runtime != "" && cfg.Runtime == "" {
		report.Note("%s keeps the runtime %s; `runtime: runc` in your config changes it", old.Name, runtime)
		cfg.Runtime = runtime
	}
}

// checkNewPaths keeps an earlier --allow-dangerous-mount from covering a path that the sandbox didn't have.
func checkNewPaths(ctx context.Context, old, box *record.Sandbox, cfg config.Config, copies []hostpath.CopySpec) error {
	added := *box
	added.Settings.DangerousMounts = false
	added.Settings.Mounts = slices.DeleteFunc(slices.Clone(added.Settings.Mounts), func(mount hostpath.Mount) bool {
		return slices.Contains(old.Settings.Mounts, mount)
	})
	var sources []string
	for _, mount := range added.Settings.Mounts {
		sources = append(sources, mount.Source)
	}
	for _, copied := range copies {
		sources = append(sources, copied.Source)
	}
	check := Request{}.pathCheck(box, cfg)
	for _, source := range sources {
		if err := check(source); err != nil {
			return err
		}
	}
	if len(added.Settings.Mounts) == 0 {
		return nil
	}
	return checkNewMounts(ctx, &added)
}

// checkNoServiceIsLost is for a record that doesn't say which compose files and profiles were given by flag.
func (a Amendment) checkNoServiceIsLost(old, box *record.Sandbox) error {
	if old.Flags != nil || slices.Contains(a.Forget, "compose-extra") {
		return nil
	}
	for _, service := range old.Settings.Project.Services {
		if !slices.Contains(box.ServiceNames(), service.Name) {
			return fault.New(fault.Refused, "%s would lose its service %s", old.Name, service.Name).
				Hint("it was made before foundry kept flags: give its --compose-extra and --compose-profile again, " +
					"or let the service go with --forget compose-extra")
		}
	}
	return nil
}
