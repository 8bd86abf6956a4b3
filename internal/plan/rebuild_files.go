package plan

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"foundry/internal/agents"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/record"
)

// Additions is Seed for a sandbox that has its files: the copies, and of the home's files those that are missing, or
// that are still as foundry wrote them.
func (p *Plan) Additions(ctx context.Context) (files.Seed, error) {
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
	if err != nil {
		return files.Seed{}, err
	}
	for name, file := range rendered.Files {
		earlier[name] = files.File(file)
	}
	home, err := p.Box.Files().Folders().Read(ctx, hostpath.GuestHome, largest, slices.Collect(maps.Keys(seed.Home))...)
	maps.DeleteFunc(seed.Home, func(name string, _ files.File) bool {
		written, known := earlier[name]
		present, exists := home[name]
		untouched := known && present.Unread == "" && bytes.Equal(present.Content, written.Content)
		return exists && !untouched
	})
	return files.Seed{Home: seed.Home, Copies: seed.Copies}, err
}

// withoutTaken leaves out the copies in whose place the sandbox has something.
func withoutTaken(ctx context.Context, box *record.Sandbox, copies []hostpath.CopySpec) ([]hostpath.CopySpec, error) {
	var free []hostpath.CopySpec
	for _, copied := range copies {
		folder, rel := copied.Place()
		if found, err := box.Files().Folders().Read(ctx, folder, 0, rel); err != nil {
			return nil, err
		} else if len(found) == 0 {
			free = append(free, copied)
		}
	}
	return free, nil
}
