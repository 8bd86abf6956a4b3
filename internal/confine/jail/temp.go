package jail

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/confine/files"
	"foundry/state"
)

// spareTemp is the private temp folder of a command that sees the host's /tmp.
const spareTemp = "/dev/shm/tmp"

// Temp is a command's private temp folder under bubblewrap. It lives in memory, so it is gone however the command ends.
type Temp struct {
	Dir string
	// links are the host's symlinks at the top of Dir that the command needs.
	links []state.Symlink
}

// PrivateTemp puts an empty folder in place of shared, the host's /tmp. Each entry of shared that holds a writable
// region, or leads to a path in needed or named, keeps the access that layout gives it. If shared itself
// is writable or needed, it stays the host's. To be named is not enough for that, or `ls /tmp` would do it.
func PrivateTemp(layout files.Layout, shared string, needed, named []string) (files.Layout, Temp) {
	resolver := state.Resolver{}
	host := resolver.Follow(shared)
	if host.Info == nil || layout.Access(host.End) == files.Write {
		return layout, Temp{Dir: spareTemp}
	}
	temp := Temp{Dir: host.End}
	var reached []string
	for i, path := range slices.Concat(needed, named) {
		route := resolver.Follow(path)
		if route.End == temp.Dir && i < len(needed) {
			return layout, Temp{Dir: spareTemp}
		}
		reached = append(reached, route.End)
		for _, link := range route.Links {
			reached = append(reached, link.Path)
		}
	}
	for _, region := range layout.Regions {
		if region.Access == files.Write {
			reached = append(reached, region.Path)
		}
	}
	kept := temp.entriesOf(reached)
	regions := slices.DeleteFunc(slices.Clone(layout.Regions), func(region files.Region) bool {
		holds := func(entry string) bool { return state.Within(region.Path, entry) }
		return state.Within(region.Path, temp.Dir) && !slices.ContainsFunc(kept, holds)
	})
	for _, entry := range kept {
		info, err := os.Lstat(entry)
		switch {
		case err != nil, slices.ContainsFunc(regions, func(region files.Region) bool { return region.Path == entry }):
		case info.Mode()&fs.ModeSymlink == 0:
			regions = append(regions, files.Region{Path: entry, Access: layout.Access(entry), Dir: info.IsDir()})
		default:
			if target, err := os.Readlink(entry); err == nil {
				temp.links = append(temp.links, state.Symlink{Path: entry, Target: target})
			}
		}
	}
	slices.SortStableFunc(regions, func(a, b files.Region) int { return strings.Compare(a.Path, b.Path) })
	layout.Regions = regions
	return layout, temp
}

// entriesOf lists the entries at the top of the folder that are or hold one of paths.
func (t Temp) entriesOf(paths []string) (entries []string) {
	for _, path := range paths {
		if below, ok := strings.CutPrefix(path, t.Dir+"/"); ok {
			name, _, _ := strings.Cut(below, "/")
			entries = append(entries, filepath.Join(t.Dir, name))
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

// options are bubblewrap's.
func (t Temp) options() []string {
	if t.Dir == spareTemp {
		return []string{"--dir", t.Dir}
	}
	args := []string{"--tmpfs", t.Dir}
	for _, link := range t.links {
		args = append(args, "--symlink", link.Target, link.Path)
	}
	return args
}
