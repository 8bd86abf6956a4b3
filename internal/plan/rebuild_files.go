package plan

import (
	"bytes"
	"cmp"
	"maps"

	"foundry/internal/agents"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/record"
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
	setup, setupErr := p.agentSetup()
	if err := cmp.Or(err, setupErr); err != nil {
		return files.Seed{}, err
	}
	// The agents' files were written with the credentials that the sandbox had.
	setup.Grants = p.Previous.Settings.Gateway.Grants
	rendered, err := agents.Render(setup)
	for name, file := range rendered.Files {
		earlier[name] = files.File(file)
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

// hasTarget reports whether the sandbox has something where a copy would go.
func hasTarget(box *record.Sandbox, copied hostpath.CopySpec) bool {
	folder, rel := copied.Place()
	if folder == hostpath.GuestHome {
		return safefs.Dir(box.HomeDir()).Exists(rel)
	}
	return safefs.Dir(box.Checkout().Dir()).Exists(rel)
}
