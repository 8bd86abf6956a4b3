package config

import (
	"path/filepath"
	"slices"
)

// Level is the layers of one folder among several that lie in each other.
type Level struct {
	*Layers
	Trusted bool
}

// ResolveNested combines the files of all levels, the outermost first. What a
// level adds to the access that those around it leave needs its own trust.
func ResolveNested(levels []Level) (Result, error) {
	var all Layers
	var granted []bool
	add := func(level Level, layers ...Layer) {
		for _, s := range level.settings {
			if slices.Contains(layers, s.shown.Layer) {
				all.settings, granted = append(all.settings, s), append(granted, s.withheld && level.Trusted)
			}
		}
	}
	add(levels[0], BuiltIn, User)
	for _, level := range levels {
		start := len(all.settings)
		add(level, Project, Local)
		for i := start; i < len(all.settings); i++ {
			all.settings[i].shown.Source = filepath.Join(level.repo.Checkout, all.settings[i].shown.Source)
		}
	}
	add(levels[0], Environment)
	all.withhold()
	for i := range all.settings {
		all.settings[i].withheld = all.settings[i].withheld && !granted[i]
	}
	return all.Resolve(false)
}
