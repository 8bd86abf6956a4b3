package jail

import (
	"path/filepath"
	"slices"

	"foundry/internal/confine/files"
	"foundry/state"
)

// LinkOptions are bubblewrap's for a link in the folder to each of targets, under its own name.
// An entry of the host's that layout keeps comes first.
func (t Temp) LinkOptions(layout files.Layout, targets []string) (args []string) {
	for _, target := range targets {
		path := filepath.Join(t.Dir, filepath.Base(target))
		if !slices.ContainsFunc(layout.Regions, func(r files.Region) bool { return r.Path == path }) &&
			!slices.ContainsFunc(t.links, func(l state.Symlink) bool { return l.Path == path }) {
			args = append(args, "--symlink", target, path)
		}
	}
	return args
}
