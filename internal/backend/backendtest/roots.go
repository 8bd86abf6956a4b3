package backendtest

import (
	"context"
	"crypto/rand"
	"io/fs"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/progress"
)

// Roots is a Fake that is a backend.RootKeeper too.
type Roots struct {
	*Fake
	// Modes are those of the files, in every container, that aren't plain ones.
	Modes  map[string]fs.FileMode
	opened []backend.OpenedImage
}

// Commit implements backend.RootKeeper.
func (r *Roots) Commit(_ context.Context, _ backend.ID, image backend.OpenedImage) error {
	return call(r.Fake, "Commit", func() error {
		r.Images[image.Name], r.opened = Image{ID: "sha256:" + rand.Text()}, append(r.opened, image)
		return nil
	})
}

// UnusedOpenedImages implements backend.RootKeeper.
func (r *Roots) UnusedOpenedImages(_ context.Context, home string, kept, leaving []string) ([]backend.Resource, error) {
	return ask(r.Fake, "UnusedOpenedImages", func() (unused []backend.Resource, _ error) {
		for _, opened := range r.opened {
			needed := r.image(opened.Base).ID != "" || slices.Contains(kept, opened.Base)
			id := backend.ID(r.Images[opened.Name].ID)
			if id != "" && opened.Home == home && (!needed || slices.Contains(leaving, opened.Base)) {
				unused = append(unused, backend.Resource{Kind: backend.KindImage, ID: id, Name: opened.Name})
			}
		}
		return unused, nil
	})
}

// CloseTop implements backend.RootKeeper.
func (r *Roots) CloseTop(context.Context, backend.ID, int) error {
	return call(r.Fake, "CloseTop", func() error { return nil })
}

// FileMode implements backend.RootKeeper.
func (r *Roots) FileMode(_ context.Context, _ backend.ID, path string) (fs.FileMode, error) {
	return ask(r.Fake, "FileMode", func() (fs.FileMode, error) { return r.Modes[path], nil })
}

// Reconnect implements backend.RootKeeper.
func (r *Roots) Reconnect(_ context.Context, spec backend.Spec) error {
	return call(r.Fake, "Reconnect", func() error {
		id := backend.ContainerID(spec.Name, spec.Main.Name)
		return refusedIf(r.resources[id] == nil || r.resources[backend.ID(spec.Name)] == nil, "%s can't connect", id)
	})
}

// Open implements backend.Driver.
func (r *Roots) Open(context.Context, backend.Endpoint, progress.Reporter) (backend.Backend, error) {
	return r, nil
}
