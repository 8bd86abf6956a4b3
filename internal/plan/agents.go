package plan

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
	box, host := p.Box, p.Box.Host
	setup := agents.Setup{
		Getenv: host.Getenv, Grants: box.Settings.Gateway.Grants, Secrets: credentials.Known(p.Secrets, host.Getenv),
		Exposed: box.Settings.Gateway.ExposeCredentials, Folders: []string{hostpath.Workspace, box.Workdir()},
	}
	if p.Config.Config.Agents.BringSettings {
		if setup.HostHome, err = state.UserHome(host.Getenv); err != nil {
			return err
		}
	}
	home, err := agents.Render(setup)
	if err != nil {
		return err
	}
	if skipped := home.Skipped; len(skipped) > 0 {
		host.Report.Note("skipped, of your agents' settings:\n%s", strings.ReplaceAll(strings.Join(skipped, "\n"), setup.HostHome+"/", "~/"))
	}
	forTools, err := p.registryFiles()
	if err != nil {
		return err
	}
	for name, content := range forTools {
		home.Files[name] = agents.File{Content: content, Mode: 0o600}
	}
	return safefs.In(box.HomeDir(), func(root *safefs.Root) error {
		for name, file := range home.Files {
			if err := root.Write(name, bytes.NewReader(file.Content), file.Mode); err != nil {
				return fmt.Errorf("set up the agents: %w", err)
			}
		}
		return nil
	})
}
