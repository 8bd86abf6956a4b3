package hostpath

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"foundry/internal/fault"
	"foundry/state"
)

// CheckNesting refuses a mount whose source lies below a folder that a sandbox
// can write: the sandbox could swap it for a symlink, which Docker follows on
// the host at the next start. Those folders are the sources of the writable
// mounts, and alsoWritable, such as worktrees and other sandboxes' mounts.
func CheckNesting(mounts []Mount, alsoWritable ...string) error {
	writable := append(Writable(mounts), alsoWritable...)
	for _, mount := range mounts {
		parent := filepath.Dir(mount.Source)
		for _, folder := range writable {
			if parent != mount.Source && contains(folder, parent) {
				return fault.New(fault.Refused, "can't mount %q: it lies below %q, which a sandbox can write",
					mount.Source, folder).Hint("mount the outer folder read-only, or copy the inner one with --copy")
			}
		}
	}
	return nil
}

// Writable lists the sources of the mounts that can be written.
func Writable(mounts []Mount) (sources []string) {
	for _, mount := range mounts {
		if !mount.ReadOnly {
			sources = append(sources, mount.Source)
		}
	}
	return sources
}

// Overlap finds a source that holds one of paths or lies in it. A path may be a
// symlink, whose own place counts too, and need not exist.
func Overlap(sources, paths []string) (source, path string, found bool) {
	for _, path := range paths {
		for _, place := range places(path) {
			for _, source := range sources {
				if contains(source, place) || contains(place, source) {
					return source, path, true
				}
			}
		}
	}
	return "", "", false
}

// places returns where a path leads and where it lies: who can write beside a link can redirect it.
func places(path string) []string {
	return []string{realPath(path), filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))}
}

// Recheck fails unless the recorded source still exists and resolves to itself.
func (m Mount) Recheck() error {
	resolved, err := resolve(m.Source)
	if err != nil {
		return fault.New(fault.CodeOf(err), "mount at %q: %w", m.Target, err).Hint("put it back, then try again")
	}
	if resolved != m.Source {
		return fault.New(fault.Refused, "the mount source %q now leads to %q through a symlink", m.Source, resolved).
			Hint("put the real file or folder back, then try again")
	}
	return nil
}

// contains reports whether inner is outer or lies below it. It compares files
// as well as names, for bind mounts, hard links and disks that ignore case.
func contains(outer, inner string) bool {
	if state.Within(inner, outer) {
		return true
	}
	outerInfo, err := os.Stat(outer)
	if err != nil {
		return false
	}
	for ; inner != filepath.Dir(inner); inner = filepath.Dir(inner) {
		if info, err := os.Lstat(inner); err == nil && os.SameFile(info, outerInfo) {
			return true
		}
	}
	return false
}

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
