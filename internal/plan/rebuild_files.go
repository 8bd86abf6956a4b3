package plan

import (
	"bytes"
	"maps"

	"foundry/internal/agents"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
)

// Additions is Seed for a sandbox that has its files: the copies, and of the home's files those that are missing, or
// that are still as foundry wrote them.
func (p *Plan) Additions() (files.Seed, error) {
	const largest = 1 << 20
	seed, err := p.Seed()
	if err != nil {
		return seed, err
	}
	earlier, err := dotfiles(p.Previous, p.Runtime.image, p.userGit)
	if err == nil {
		err = p.addEarlierAgentFiles(earlier)
	}
	home := safefs.Dir(p.Box.HomeDir())
	maps.DeleteFunc(seed.Home, func(name string, _ files.File) bool {
		written, known := earlier[name]
		content, unread := home.ReadFile(name, largest)
		untouched := known && unread == nil && bytes.Equal(content, written.Content)
		return home.Exists(name) && !untouched
	})
	return files.Seed{Home: seed.Home, Copies: seed.Copies}, err
}

// addEarlierAgentFiles adds the agents' files as they are with the credentials that the sandbox had.
func (p *Plan) addEarlierAgentFiles(home map[string]files.File) error {
	setup, err := p.agentSetup()
	if err != nil {
		return err
	}
	setup.Grants = p.Previous.Settings.Gateway.Grants
	rendered, err := agents.Render(setup)
	for name, file := range rendered.Files {
		home[name] = files.File(file)
	}
	return err
}

// hasTarget reports whether the sandbox has something where a copy would go.
func (p *Plan) hasTarget(copied hostpath.CopySpec) bool {
	folder, rel := copied.Place()
	if folder == hostpath.GuestHome {
		return safefs.Dir(p.Box.HomeDir()).Exists(rel)
	}
	return safefs.Dir(p.Box.Checkout().Dir()).Exists(rel)
}
