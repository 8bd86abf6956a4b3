// Package jail translates a layout of files for the system's own confinement:
// bubblewrap's arguments and system call filter, or a Seatbelt profile. It decides no rule.
package jail

import (
	"path/filepath"
	"slices"
	"strconv"

	"foundry/internal/confine/files"
	"foundry/state"
)

// PremountArgument starts the foundry binary as Premount.
const PremountArgument = "premount"

// Bubblewrap returns bwrap's options for a command in dir. It reads Filter's program from the descriptor filter.
func Bubblewrap(layout files.Layout, temp Temp, dir string, filter int) []string {
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--cap-drop", "ALL", "--die-with-parent", "--as-pid-1", "--seccomp", strconv.Itoa(filter), "--chdir", dir,
		"--ro-bind", "/", "/",
	}
	// A mount point can't be renamed, even once a later mount covers it. Covered,
	// it doesn't make a rename into or out of it cross a device.
	for _, pinned := range layout.Pinned {
		args = append(args, "--ro-bind", pinned, pinned)
	}
	regions := layout.Regions
	if len(regions) > 0 && regions[0].Path == "/" {
		args, regions = append(args, "--bind", "/", "/", "--ro-bind", "/sys", "/sys"), regions[1:]
	}
	args = slices.Concat(args, []string{"--dev", "/dev", "--proc", "/proc"}, temp.options())
	var remounts []string
	for _, region := range regions {
		switch path := region.Path; {
		case isOwn(path):
		case region.Access == files.Write:
			args = append(args, "--bind", path, path)
		case region.Access == files.Read:
			args = append(args, "--ro-bind", path, path)
		case region.Dir:
			args, remounts = append(args, "--tmpfs", path), append(remounts, "--remount-ro", path)
		default:
			// The mount allows no devices, so opening this is refused.
			args = append(args, "--ro-bind", "/dev/null", path)
		}
	}
	return slices.Concat(args, remounts)
}

// isOwn reports whether the confinement has its own path in place of the host's.
func isOwn(path string) bool {
	return state.Within(path, "/proc") || state.Within(path, "/dev") && !state.Within(filepath.Dir(path), "/dev/shm")
}
