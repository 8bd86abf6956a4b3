package files

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/internal/safefs"
	"foundry/state"
)

// Gitconfig is the name of git's settings in the home.
const Gitconfig = ".gitconfig"

// Write makes a folder, and writes files below it.
func Write(dir string, files map[string]File) error {
	if err := safefs.Dir(dir).Make(0o755); err != nil {
		return err
	}
	return safefs.In(dir, func(root *safefs.Root) error {
		for name, file := range files {
			if err := root.WriteFile(name, file.Content, file.Mode); err != nil {
				return err
			}
		}
		return nil
	})
}

// copyRequested makes the copies that the user asked for, and says which of foundry's own files they replace.
func (s Shared) copyRequested(ctx context.Context, seed Seed) error {
	// That is more than any file holds that a home begins with.
	const largest = 64 << 20
	for _, spec := range seed.Copies {
		folder, rel := spec.Place()
		dir := s.Checkout.Dir()
		if folder == hostpath.GuestHome {
			dir = s.Home
		}
		copyTo := func(root *safefs.Root) error { return hostpath.Copy(ctx, spec.Source, root, rel) }
		if err := safefs.In(dir, copyTo); err != nil {
			return err
		}
	}
	home := safefs.Dir(s.Home)
	var replaced []string
	for _, name := range slices.Sorted(maps.Keys(seed.Home)) {
		covers := func(spec hostpath.CopySpec) bool { return state.Within(hostpath.GuestHome+"/"+name, spec.Target) }
		if !slices.ContainsFunc(seed.Copies, covers) {
			continue
		}
		own := seed.Home[name].Content
		switch copied, unread := home.ReadFile(name, largest); {
		case unread == nil && bytes.Equal(copied, own):
		case unread == nil && name == Gitconfig:
			// Git takes the last value of a setting, and a byte order mark only at the start.
			both := slices.Concat(own, parse.Decode(copied))
			if err := home.WriteFile(name, both, 0o600); err != nil {
				return err
			}
			s.Report.Note("the copied ~/%s is added to foundry's own, and wins where both have a setting", name)
		default:
			replaced = append(replaced, "~/"+name)
		}
	}
	if len(replaced) > 0 {
		s.Report.Warn("--copy replaced what foundry had set up for the sandbox in %s", strings.Join(replaced, ", "))
	}
	return nil
}
