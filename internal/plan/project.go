package plan

import (
	"cmp"
	"context"
	"slices"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/project"
	"foundry/internal/project/devcontainer"
	"foundry/network"
)

// readProject reads the devcontainer, the compose files and the set-up keys into the settings.
func (p *Plan) readProject(ctx context.Context, resolved config.Result) error {
	host, request, s := p.Box.Host, p.Request, &p.Box.Settings
	given, err := ParseVariables(request.Env)
	if err != nil {
		return err
	}
	p.project, err = project.Read(ctx, project.Input{
		Options: request.Options, Source: p.Box.Source, Tree: p.base.tree, Config: resolved,
		Env: given, Image: request.Image, Workdir: s.Workdir, WorkdirFromFlag: request.Workdir != "",
		Mounts: s.Mounts, Copies: p.copies, MoreFiles: p.getsMoreFiles(),
		Limits: serviceLimits(p.Box), Offline: s.Gateway.Mode == network.None,
		CheckPath: request.pathCheck(p.Box, p.Config), Trust: p.trust, Report: host.Report,
	})
	if err != nil {
		return err
	}
	s.Image, s.Workdir, s.Project = p.project.Image, p.project.Workdir, p.project.Setup
	return nil
}

// getsMoreFiles reports whether a mount, a copy or an uncommitted change may add to the commit's files.
func (p *Plan) getsMoreFiles() bool {
	return len(p.Box.Settings.Mounts)+len(p.copies) > 0 || p.Request.Dirty
}

// SetupCommands returns what runs in the new sandbox, stage by stage.
func (p *Plan) SetupCommands() []devcontainer.Stage {
	return slices.Concat(p.project.Create, p.project.Setup.Start)
}

func (p *Plan) chooseWorkdir() error {
	s, source, tree := &p.Box.Settings, p.Box.Source, p.base.tree
	has := func(dir string) bool { return tree == nil || dir == "." || tree.HasFolder(dir) }
	if s.Workdir == "" && source.Subfolder != "" && has(source.Subfolder) {
		s.Workdir = source.Subfolder
		p.Box.Host.Report.Note("the sandbox has all of %s, and commands start in %s", source.Location, s.Workdir)
	}
	s.Workdir = cmp.Or(s.Workdir, ".")
	if p.Request.Sparse && s.Workdir == "." {
		return fault.New(fault.Usage, "--sparse needs a folder to check out").Hint("name it with --wd FOLDER")
	}
	// If the folder may still come, the lifecycle looks for it once the files are there.
	if !has(s.Workdir) && (p.Request.Sparse || !p.getsMoreFiles()) {
		return fault.New(fault.NotFound, "%s has no folder %q", source.Name, s.Workdir).
			Hint("--wd takes a folder of the repository, from its top")
	}
	return nil
}
