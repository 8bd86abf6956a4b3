package plan

import (
	"bytes"
	"maps"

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
func (p *Plan) hasTarget(copied hostpath.CopySpec) bool {
	folder, rel := copied.Place()
	if folder == hostpath.GuestHome {
		return safefs.Dir(p.Box.HomeDir()).Exists(rel)
	}
	return safefs.Dir(p.Box.Checkout().Dir()).Exists(rel)
}
