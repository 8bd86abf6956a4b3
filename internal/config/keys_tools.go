package config

import (
	"maps"
	"slices"

	"foundry/internal/toolchain/versions"
)

// NoTool is the version of a tool that foundry is to leave alone, whatever the repository's files say.
const NoTool = "none"

// Tools maps the names of tools to their versions.
type Tools map[string]string

// Request reads one item. That of NoTool allows any version.
func (t Tools) Request(name string) (versions.Request, error) {
	if t[name] == NoTool {
		return versions.Parse(name, "any")
	}
	return versions.Parse(name, t[name])
}

// Validate checks each name and version.
func (t Tools) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if _, err := t.Request(name); err != nil {
			return err
		}
	}
	return nil
}
