package config

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/progress"
)

// Result is the outcome of all layers.
type Result struct {
	Config Config `json:"-"`
	// Values are those in Config, in the order of Keys, without secrets.
	Values []Value `json:"values"`
	// Withheld are those that wait for trust, without secrets.
	Withheld Request `json:"withheld"`
	// Overruled are those of a package that would loosen the repository's rules, without secrets.
	Overruled []Value `json:"overruled,omitempty"`
}

// Resolve combines the layers. Unless trusted, it leaves out what the repository's layers widen,
// but for what Trust.Resolve has found to be granted.
func (l *Layers) Resolve(trusted bool) (Result, error) {
	result := Result{Withheld: Request{}, Overruled: l.overruled}
	var winners []setting
	position := map[string]int{}
	for _, s := range l.settings {
		if s.withheld && !trusted && s.status != Granted {
			result.Withheld = append(result.Withheld, s.item().redacted())
			continue
		}
		if s.paths.err != nil {
			return Result{}, fault.New(fault.Config, "%s: %s: %w", s.shown.Place(), s.shown.Key, s.paths.err)
		}
		if i, replaces := position[s.id()]; replaces {
			winners[i] = s
		} else {
			position[s.id()] = len(winners)
			winners = append(winners, s)
		}
	}
	slices.SortStableFunc(winners, func(a, b setting) int { return slices.Compare(a.key.index, b.key.index) })
	for _, s := range winners {
		s.applyTo(&result.Config)
		result.Values = append(result.Values, s.public())
	}
	result.Config.Permissions.addHosts(&result.Config.Network)
	return result, nil
}

// Get returns the values of a key, of a section, or of one name in a map.
func (r Result) Get(path string) ([]Value, error) {
	within := func(inner, outer string) bool { return inner == outer || strings.HasPrefix(inner, outer+".") }
	if !slices.ContainsFunc(rootKey().leaves(), func(k key) bool {
		return within(k.path, path) || k.kind() == reflect.Map && within(path, k.path)
	}) {
		return nil, unknownKey(path)
	}
	return slices.DeleteFunc(slices.Clone(r.Values), func(v Value) bool { return !within(v.Key, path) }), nil
}

// SetByRepository reports whether the project or local layer set a value of the key.
func (r Result) SetByRepository(path string) bool {
	return slices.ContainsFunc(r.Values, func(v Value) bool { return v.Key == path && v.Layer.inRepository() })
}

// WarnOfOverruled names each setting in Overruled.
func (r Result) WarnOfOverruled(report progress.Reporter) {
	for _, value := range r.Overruled {
		report.Warn("%s", Item{Value: value}.Warning("which is left out, as a package can't loosen the rules above it"))
	}
}

// ResolveNested combines the files of folders that lie in each other but in no one repository, the outermost
// first. What a level adds to the access that those around it leave needs its own trust.
func ResolveNested(levels []*Layers) (Result, error) {
	var all Layers
	add := func(level *Layers, layers ...Layer) {
		for _, s := range level.settings {
			if slices.Contains(layers, s.shown.Layer) {
				all.settings = append(all.settings, s)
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
		for _, value := range level.overruled {
			value.Source = filepath.Join(level.repo.Checkout, value.Source)
			all.overruled = append(all.overruled, value)
		}
	}
	add(levels[0], Environment)
	all.withhold()
	return all.Resolve(false)
}
