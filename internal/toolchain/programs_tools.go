package toolchain

import (
	"io/fs"
	"path/filepath"
	"slices"

	"foundry/internal/guest"
)

// Entry is a stored tool's path from the top of the store.
func (t Tool) Entry() string { return t.entry() }

// Tools returns the entries that it takes to run a program that has been fetched: its own, and perhaps Node's.
func (p Programs) Tools(name, pin string) (tools []Tool) {
	version := p.Version(name, pin)
	if version == "" {
		return nil
	}
	tool := programPackages[name].at(version)
	if tool.Source == FromNPM {
		// Fetch has reported a program that can't be read.
		if needs, err := needsNode(filepath.Join(p.Root, tool.entry()), name); needs && err == nil {
			tools = p.Tools(guest.Node, "")
		}
	}
	return append(tools, tool)
}

// NewerThan returns the Tools of each program that has a later latest version here than in a copy of ProgramsFolder.
func (p Programs) NewerThan(copied []fs.DirEntry) (tools []Tool) {
	has := func(name, version string) bool {
		link := guest.ProgramLink(name, version)
		return slices.ContainsFunc(copied, func(entry fs.DirEntry) bool { return entry.Name() == link })
	}
	for _, name := range append([]string{guest.Node}, guest.AddedPrograms...) {
		if has(name, guest.Latest) && !has(name, p.Version(name, "")) {
			tools = append(tools, p.Tools(name, "")...)
		}
	}
	return tools
}
