package files

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/state"
)

// addLifted passes over a path that leads through a symlink. An earlier command could have made one, such as
// out -> .git/hooks, to have a harmless name lift a guard. It can't make one with a guarded name, or one such as /home.
func (g *Guard) addLifted() {
	for _, path := range g.rules.Lift {
		r := g.resolver.Follow(path)
		if !slices.ContainsFunc(r.Links, func(l state.Symlink) bool {
			return filepath.Dir(l.Path) != "/" && !guardedNames().has(strings.ToLower(filepath.Base(l.Path)))
		}) {
			g.sets.lifted[r.End] = r.Info != nil && r.Info.IsDir()
		}
	}
}

// deny is protect for a path that nothing lifts.
func (g *Guard) deny(path string) {
	end := g.resolver.Follow(path).End
	maps.DeleteFunc(g.sets.lifted, func(lifted string, _ bool) bool { return state.Within(lifted, end) })
	g.denied[end] = true
	g.protect(path)
}

// findInLifted searches the lifted folders that the other searches stop at, since the guards inside them still hold.
func (g *Guard) findInLifted(ctx context.Context, found []string, after bool) ([]string, error) {
	for _, root := range slices.Sorted(maps.Keys(g.sets.lifted)) {
		if slices.ContainsFunc(found, func(path string) bool { return state.Within(root, path) }) {
			more, err := newSearch(root, g.cacheDir, nil, g.sets.hidden).run(ctx, after)
			if err != nil {
				return nil, err
			}
			found = append(found, more...)
		}
	}
	return found, nil
}
