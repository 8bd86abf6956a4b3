package hostpath

import (
	"path"
	"strings"
	"unicode"

	"foundry/internal/fault"
	"foundry/state"
)

// The folders that a sandbox can write, as it sees them.
const (
	Workspace = "/workspace"
	GuestHome = "/home/dev"
)

// GuestPath makes a path in a sandbox absolute and clean: "~" is GuestHome,
// and a relative path starts at Workspace.
func GuestPath(name string) string {
	return path.Clean(Base{Dir: Workspace, Home: GuestHome}.Abs(name))
}

func parseTarget(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", fault.New(fault.Usage, "the target %q holds a control character", text)
	}
	target := GuestPath(text)
	for _, needed := range []string{Workspace, GuestHome} {
		if state.Within(needed, target) {
			return "", fault.New(fault.Usage, "the target %q would cover %s", target, needed).
				Hint("choose a path below it, such as %s/data", needed)
		}
	}
	// The workspace may lie on a file system that ignores case.
	for _, reserved := range []string{Workspace + "/.git", "/foundry", "/proc", "/sys", "/dev"} {
		if state.Within(strings.ToLower(target), reserved) {
			return "", fault.New(fault.Usage, "the target %q is reserved: the sandbox needs its own %s",
				target, reserved).Hint("choose another target")
		}
	}
	return target, nil
}

// CheckTargets refuses two sources for one target, and a copy that a mount would hide.
func CheckTargets(mounts []Mount, copies []CopySpec) error {
	sources := map[string]string{}
	take := func(source, target string) error {
		if other, taken := sources[target]; taken {
			return fault.New(fault.Usage, "both %q and %q have the target %q", other, source, target).
				Hint("give each its own target")
		}
		sources[target] = source
		return nil
	}
	for _, mount := range mounts {
		if err := take(mount.Source, mount.Target); err != nil {
			return err
		}
	}
	for _, spec := range copies {
		if err := take(spec.Source, spec.Target); err != nil {
			return err
		}
		for _, mount := range mounts {
			if state.Within(spec.Target, mount.Target) {
				return fault.New(fault.Usage, "the mount at %q would hide the copy at %q", mount.Target, spec.Target).
					Hint("copy it elsewhere")
			}
		}
	}
	return nil
}
