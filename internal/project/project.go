// Package project reads a repository's devcontainer, its compose files and the config's set-up keys into what a
// sandbox gets for them. The repository is hostile: whatever would run outside the gateway, show a file of the
// user's or pass a limit waits for trust. It may run nothing of the repository's, and talks to no back end.
package project

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/image/features"
	"foundry/internal/image/imagebuild"
	"foundry/internal/progress"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/services"
	"foundry/worktree"
)

// Options are the flags that say which of a project's files to read.
type Options struct {
	NoDevcontainer  bool     `json:"no_devcontainer,omitempty"`
	ComposeExtra    []string `json:"compose_extra,omitempty"`
	ComposeProfiles []string `json:"compose_profiles,omitempty"`
	// PipRequirements is a file of the repository, or "auto".
	PipRequirements string `json:"pip_requirements,omitempty"`
}

// Input is a repository at one commit, and what the user has chosen for its sandbox.
type Input struct {
	Options
	Source worktree.Source
	// Tree is nil in a dry run that has not fetched the repository.
	Tree   *git.Tree
	Config config.Result
	// Env has the values of --env, which a project's files see in place of the host's environment.
	Env map[string]string
	// Image is the value of --image.
	Image string
	// Workdir is from the repository's top. A devcontainer may replace ".", unless WorkdirFromFlag is set.
	Workdir         string
	WorkdirFromFlag bool
	Mounts          []hostpath.Mount
	Copies          []hostpath.CopySpec
	// MoreFiles says that the workspace may get files that are not in Tree.
	MoreFiles bool
	Limits    services.Limits
	// Offline says that the network mode is none.
	Offline bool
	// CheckPath refuses a path of the host that a file of ComposeExtra may not read.
	CheckPath func(path string) error
	// HasAccess reports whether the user has a login or a proxy for an image's registry. It may be nil.
	HasAccess func(image string) bool
	Trust     Trust
	Report    progress.Reporter
}

// Project is what a sandbox gets from its devcontainer, its compose files and the config's set-up keys.
type Project struct {
	Setup Setup
	// Image is "" for the default one. ImageFromDevcontainer says that the devcontainer chose it.
	Image                 string
	ImageFromDevcontainer bool
	Workdir               string
	// Create runs once, before Setup.Start.
	Create []devcontainer.Stage

	in    Input
	ports ports
	// env is nil if nothing describes the dev container.
	env *variables
	// spec is nil unless a devcontainer.json applies. imageReplaced says that the user has chosen another image.
	spec          *devcontainer.Spec
	imageReplaced bool
	// top is where it expects the repository, and commandDir where its commands run, or "".
	top, commandDir, containerUser string
}

// Read works out a project's set-up, less what waits for trust. It starts no
// process for a repository that has no devcontainer, compose file or set-up key.
func Read(ctx context.Context, in Input) (*Project, error) {
	found, err := describe(ctx, in)
	if err != nil {
		return nil, err
	}
	running, dev, err := services.Choose(found.services, found.choice)
	if err != nil {
		return nil, err
	}
	p := &Project{Image: cmp.Or(in.Image, in.Config.Config.Image), Workdir: in.Workdir, in: in}
	p.ports = ports{in: in, attributes: devcontainer.PortsAttributes{}}
	if err := p.addServices(ctx, running); err != nil {
		return nil, err
	}
	if err := p.addDevContainer(ctx, found.spec, dev); err != nil {
		return nil, err
	}
	if err := p.addFeatures(ctx, found); err != nil {
		return nil, err
	}
	if p.Setup.Build == nil {
		if p.Setup.PullAsUser, err = in.pullsAsUser(p.Image, p.RepositoryNamedImage()); err != nil {
			return nil, err
		}
	}
	for _, add := range []func() error{p.settlePorts, p.addPackages, p.addConfigVolumes, p.addPipInstall} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	for _, line := range in.Config.Config.Setup {
		p.Create = append(p.Create, devcontainer.Stage{{Label: "setup", Args: []string{"sh", "-ec", line}}})
	}
	if in.Tree != nil && (p.Setup.Build != nil || p.Setup.Features != nil || len(p.Setup.Services) > 0) {
		p.Setup.Commit = in.Tree.Commit
	}
	return p, nil
}

func (p *Project) addPipInstall() error {
	file, tree := p.in.PipRequirements, p.in.Tree
	if file == "" || tree == nil {
		return nil
	}
	tracked := func(name string) bool { return slices.Contains(tree.Names(name), name) }
	if file == "auto" {
		candidates := []string{path.Join(p.Workdir, "requirements.txt"), "requirements.txt"}
		at := slices.IndexFunc(candidates, tracked)
		if at < 0 {
			p.in.Report.Note("the repository has no requirements.txt, so pip installs nothing")
			return nil
		}
		file = candidates[at]
	}
	inside := hostpath.GuestPath(file)
	// If the file may still come, it is left to pip to miss it.
	if !p.in.MoreFiles && !tracked(strings.TrimPrefix(inside, hostpath.Workspace+"/")) {
		return fault.New(fault.NotFound, "%s has no file %q", p.in.Source.Name, file).
			Hint("--pip-requirements takes a file of the repository, from its top; --copy brings one in from elsewhere")
	}
	install := []string{"python3", "-m", "pip", "install", "-r", inside}
	p.Create = append(p.Create, devcontainer.Stage{{Label: "--pip-requirements", Args: install}})
	return nil
}

// Setup is the part of a project that a sandbox needs again at each start and restore. It is stored.
type Setup struct {
	// Commit is where builds and copies find the repository's files.
	Commit string `json:"commit,omitempty"`
	// PullAsUser lets the pull of Settings.Image use the user's registry login and proxy.
	PullAsUser bool `json:"pull_as_user,omitempty"`
	// Build makes Settings.Image. Features go on top of that, and then Packages.
	Build    *imagebuild.Recipe `json:"build,omitempty"`
	Features *features.Recipe   `json:"features,omitempty"`
	Packages []string           `json:"packages,omitempty"`
	Services []services.Service `json:"services,omitempty"`
	// Aliases and Volumes are the dev container's.
	Aliases []string          `json:"aliases,omitempty"`
	Volumes []services.Volume `json:"volumes,omitempty"`
	// Forwards are the ports of the sandbox's localhost that the host reaches at first.
	Forwards []uint16 `json:"forwards,omitempty"`
	// Ports has the attributes of those that have any.
	Ports map[uint16]devcontainer.PortAttributes `json:"ports,omitempty"`
	// ProfilePath is what the remote user's profile puts around the image's PATH, as in A:$PATH:B, or "".
	ProfilePath string `json:"profile_path,omitempty"`
	// Start runs whenever the container has started.
	Start []devcontainer.Stage `json:"start,omitempty"`
}
