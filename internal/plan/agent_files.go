package plan

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"foundry/internal/agents"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
)

const projectServers = ".mcp.json"

// readProjectServers keeps the commit's MCP servers, to say later which of them won't work.
func (p *Plan) readProjectServers(ctx context.Context) error {
	content, err := p.base.tree.ReadFile(ctx, projectServers)
	// The agent reads this file, and foundry only comments on it: a link or a huge one is no reason to fail.
	if p.projectServers = content; err != nil {
		p.projectServers = nil
	}
	copied := slices.ContainsFunc(p.copies, func(c hostpath.CopySpec) bool {
		return c.Target == hostpath.Workspace+"/"+projectServers
	})
	mayCome := copied || p.Request.Dirty || len(p.Config.Include) > 0 || p.Previous != nil
	if top := hostCheckout(p.Box.Source); errors.Is(err, fs.ErrNotExist) && top != "" && !mayCome &&
		safefs.Dir(top).Exists(projectServers) {
		p.Box.Host.Report.Note("%s is not committed, so its MCP servers are left out; add --copy %s/%[1]s:%s/%[1]s",
			projectServers, top, hostpath.Workspace)
	}
	return context.Cause(ctx)
}

// addAgentFiles adds what lets the agents start ready, and replaces nothing. It returns Plan.AgentPrograms.
func addAgentFiles(home map[string]files.File, s agents.Setup, report progress.Reporter) (map[string]string, error) {
	rendered, err := agents.Render(s)
	if err != nil {
		return nil, err
	}
	for _, note := range rendered.Notes(s) {
		report.Note("%s", note)
	}
	for program, what := range rendered.Programs {
		rendered.Programs[program] = s.Shorten(what)
	}
	for name, file := range rendered.Files {
		if _, taken := home[name]; !taken {
			home[name] = files.File(file)
		}
	}
	return rendered.Programs, nil
}

func (p *Plan) agentSetup() (setup agents.Setup, err error) {
	box, s := p.Box, p.Box.Settings
	setup = agents.Setup{
		Getenv: box.Host.Getenv, Grants: s.Gateway.Grants, Secrets: p.knownSecrets(), ProjectServers: p.projectServers,
		Exposed: s.Gateway.ExposeCredentials, Folders: []string{hostpath.Workspace, box.Workdir()},
		Checkout: hostCheckout(box.Source), CheckPath: Request{}.pathCheck(box, p.Config),
		Variables: slices.Collect(maps.Keys(environment(box, p.Runtime.image))),
	}
	for _, mount := range s.Mounts {
		setup.Shared = append(setup.Shared, agents.Place{Host: mount.Source, Guest: mount.Target})
	}
	for _, copied := range p.copies {
		setup.Shared = append(setup.Shared, agents.Place{Host: copied.Source, Guest: copied.Target})
	}
	if setup.Policy, err = s.Gateway.Policy(nil, nil); err == nil && p.Config.Agents.BringSettings {
		setup.HostHome, err = state.UserHome(box.Host.Getenv)
	}
	return setup, err
}
