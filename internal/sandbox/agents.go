package sandbox

import (
	"bytes"
	"fmt"
	"strings"

	"foundry/credentials"
	"foundry/internal/agents"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/state"
)

// renderAgents writes what lets the agents start ready, and find their packages, into a home that exists.
func (p *Plan) renderAgents() (err error) {
	b, m := p.box, p.box.manager
	setup := agents.Setup{
		Getenv: m.Getenv, Grants: b.Settings.Gateway.Grants, Secrets: credentials.Known(p.secrets, m.Getenv),
		Exposed: b.Settings.Gateway.ExposeCredentials, Folders: []string{hostpath.Workspace, b.Workdir()},
	}
	if p.config.Config.Agents.BringSettings {
		if setup.HostHome, err = state.UserHome(m.Getenv); err != nil {
			return err
		}
	}
	home, err := agents.Render(setup)
	if err != nil {
		return err
	}
	if skipped := home.Skipped; len(skipped) > 0 {
		m.Report.Note("skipped, of your agents' settings:\n%s", strings.ReplaceAll(strings.Join(skipped, "\n"), setup.HostHome+"/", "~/"))
	}
	forTools, err := p.registryFiles()
	if err != nil {
		return err
	}
	for name, content := range forTools {
		home.Files[name] = agents.File{Content: content, Mode: 0o600}
	}
	return safefs.In(b.HomeDir(), func(root *safefs.Root) error {
		for name, file := range home.Files {
			if err := root.Write(name, bytes.NewReader(file.Content), file.Mode); err != nil {
				return fmt.Errorf("set up the agents: %w", err)
			}
		}
		return nil
	})
}
