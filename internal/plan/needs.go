package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/services"
	"foundry/state"
)

// NeedsRequest is the flags that say what a project needs.
type NeedsRequest struct {
	NoDevcontainer  bool     `json:"no_devcontainer,omitempty"`
	ComposeExtra    []string `json:"compose_extra,omitempty"`
	ComposeProfiles []string `json:"compose_profiles,omitempty"`
	// PipRequirements is a file of the repository, or "auto".
	PipRequirements string `json:"pip_requirements,omitempty"`
}

// plannedNeeds is what only the making of a sandbox uses.
type plannedNeeds struct {
	// given are the --env values, which a project's files see in place of the host's environment.
	given map[string]string
	// containerEnv and remoteEnv wait for the image, to whose variables they may refer.
	containerEnv map[string]string
	remoteEnv    map[string]*string
	Setup        []devcontainer.Stage
	// file is the devcontainer's, or "".
	file string
	// offlinePorts are the repository's forwards, which wait for trust in the network mode none.
	offlinePorts []uint16
	// ownImage says that the devcontainer chose the image.
	ownImage bool
}

// planNeeds reads the devcontainer, the compose files and the set-up keys. It
// starts no process for a repository that has none of them.
func (p *Plan) planNeeds(ctx context.Context) (err error) {
	if p.Needs.given, err = ParseVariables(p.Request.Env); err != nil {
		return err
	}
	found, err := p.describeNeeds(ctx)
	if err != nil {
		return err
	}
	running, dev, err := services.Choose(found.services, found.choice)
	if err != nil {
		return err
	}
	if err := p.adoptServices(ctx, running); err != nil {
		return err
	}
	if err := p.adoptDevcontainer(ctx, found, dev); err != nil {
		return err
	}
	if err := p.forwardOfflinePorts(); err != nil {
		return err
	}
	cfg, needs := p.Config.Config, &p.Box.Settings.Project
	if err := p.planPackages(); err != nil {
		return err
	}
	if err := checkVolumes(len(cfg.Volumes)); err != nil {
		return fmt.Errorf("%s: %w", p.placeOfLast("volumes"), err)
	}
	for _, folder := range cfg.Volumes {
		if err := p.addVolume(services.OwnVolume("dev", hostpath.GuestPath(string(folder)))); err != nil {
			return fault.New(fault.Config, "volumes: %w", err)
		}
	}
	if err := p.planPip(); err != nil {
		return err
	}
	for _, line := range cfg.Setup {
		p.Needs.Setup = append(p.Needs.Setup, devcontainer.Stage{{Label: "setup", Args: []string{"sh", "-ec", line}}})
	}
	if needs.Build != nil || len(needs.Services) > 0 {
		needs.Commit = p.Box.Base
	}
	return nil
}

func checkVolumes(count int) error {
	if count > services.MaxMounts {
		return fault.New(fault.Config, "it asks for %d volumes, and the limit is %d", count, services.MaxMounts).
			Hint("keep the folders in fewer volumes")
	}
	return nil
}

// placeOfLast returns the file and line of a list's last item.
func (p *Plan) placeOfLast(key string) (place string) {
	for _, value := range p.Config.Values {
		if value.Key == key {
			place = value.Place()
		}
	}
	return place
}

// addVolume mounts a volume in the dev container, unless it would hide something.
func (p *Plan) addVolume(volume services.Volume) error {
	s := &p.Box.Settings
	if err := config.Volume(volume.Target).Validate(); err != nil {
		return err
	}
	const hint = "a volume is for what a tool can fetch or build again, such as node_modules"
	if rel, below := strings.CutPrefix(volume.Target, hostpath.Workspace+"/"); below && p.tree != nil && len(p.tree.Names(rel)) > 0 {
		return fault.New(fault.Config, "a volume at %s would hide files that git tracks", volume.Target).Hint(hint)
	}
	if slices.ContainsFunc(p.copies, func(c hostpath.CopySpec) bool { return state.Within(c.Target, volume.Target) }) ||
		slices.ContainsFunc(s.Mounts, func(host hostpath.Mount) bool { return state.Within(volume.Target, host.Target) }) {
		return fault.New(fault.Config, "a volume at %s is in the way of a mount or a copy", volume.Target).Hint(hint)
	}
	if !slices.ContainsFunc(s.Project.Volumes, func(v services.Volume) bool { return v.Target == volume.Target }) {
		s.Project.Volumes = append(s.Project.Volumes, volume)
	}
	return nil
}

func (p *Plan) planPip() error {
	file, workdir := p.Request.PipRequirements, p.Box.Settings.Workdir
	if file == "" || p.tree == nil {
		return nil
	}
	tracked := func(name string) bool { return slices.Contains(p.tree.Names(name), name) }
	if file == "auto" {
		candidates := []string{path.Join(workdir, "requirements.txt"), "requirements.txt"}
		at := slices.IndexFunc(candidates, tracked)
		if at < 0 {
			p.Box.Host.Report.Note("the repository has no requirements.txt, so pip installs nothing")
			return nil
		}
		file = candidates[at]
	}
	inside := hostpath.GuestPath(file)
	// A mount, a copy or an uncommitted change may bring the file; pip checks that.
	if mayCome := len(p.Box.Settings.Mounts)+len(p.copies) > 0 || p.Request.Dirty; !mayCome && !tracked(strings.TrimPrefix(inside, hostpath.Workspace+"/")) {
		return fault.New(fault.NotFound, "%s has no file %q", p.Mirror.Source.Name, file).
			Hint("--pip-requirements takes a file of the repository, from its top; --copy brings one in from elsewhere")
	}
	p.Needs.Setup = append(p.Needs.Setup, devcontainer.Stage{{Label: "--pip-requirements", Args: []string{"python3", "-m", "pip", "install", "-r", inside}}})
	return nil
}

// settleEnv lays the config's and the flags' variables over the devcontainer's.
func (p *Plan) settleEnv(imageEnv map[string]string) error {
	s, own := &p.Box.Settings, map[string]string{}
	inContainer := map[string]string{}
	var budget parse.Budget
	maps.Copy(inContainer, imageEnv)
	for _, entry := range environment(p.Box, p.Runtime.image) {
		name, value, _ := strings.Cut(entry, "=")
		inContainer[name] = value
	}
	for name, value := range p.Needs.containerEnv {
		own[name] = devcontainer.InContainer(value, inContainer, &budget)
	}
	maps.Copy(inContainer, own)
	maps.Copy(inContainer, s.Env)
	for name, value := range p.Needs.remoteEnv {
		if delete(own, name); value != nil {
			own[name] = devcontainer.InContainer(*value, inContainer, &budget)
		}
	}
	for _, stage := range slices.Concat(p.Needs.Setup, s.Project.Start) {
		for _, command := range stage {
			for i, word := range command.Args {
				command.Args[i] = devcontainer.InContainer(word, inContainer, &budget)
			}
		}
	}
	if err := budget.Err(); err != nil {
		return fault.New(fault.Config, "%s: %w", cmp.Or(p.Needs.file, "the project's settings"), err)
	}
	// The home is foundry's to choose, since the image's own is read-only.
	delete(own, "HOME")
	maps.Copy(own, s.Env)
	s.Env = own
	if err := config.Variables(own).Validate(); err != nil {
		return fault.New(fault.Config, "the devcontainer's variables: %w", err)
	}
	return CheckNoSecret(own, credentials.Known(p.Secrets, p.Box.Host.Getenv))
}
