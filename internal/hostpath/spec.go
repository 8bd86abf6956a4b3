// Package hostpath decides which of the host's files may enter a sandbox, and
// where: mounts, copies, and the guard that keeps credentials out of both.
// It mounts nothing itself, and knows no engine.
package hostpath

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
)

// Mount shows a host file or folder in a sandbox.
type Mount struct {
	// Source is absolute and was free of symlinks when it was parsed.
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only"`
}

// CopySpec puts a copy of a host file or folder in a sandbox.
type CopySpec struct {
	// Source is absolute and was free of symlinks when it was parsed.
	Source string `json:"source"`
	// Target lies below Workspace or GuestHome.
	Target string `json:"target"`
}

// Base says what a source's spelling is relative to.
type Base struct {
	// Dir is the folder of a relative source.
	Dir string
	// Home is what "~" stands for.
	Home string
}

// Abs expands "~" and makes name absolute. It leaves ".." for the file system
// to resolve, since that may follow a symlink.
func (b Base) Abs(name string) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return b.Home + name[1:]
	case filepath.IsAbs(name):
		return name
	}
	return strings.TrimSuffix(b.Dir, "/") + "/" + strings.TrimPrefix(name, "./")
}

// ParseMount reads SOURCE:TARGET[:ro|rw]. A mount is writable unless it says
// ro. The source must exist and may hold colons; the target may not.
func ParseMount(spec string, base Base) (Mount, error) {
	mount, err := splitMount(spec)
	if err != nil {
		return Mount{}, err
	}
	if source, _, ok := cutLast(mount.Source); ok && !exists(base.Abs(mount.Source)) && exists(base.Abs(source)) {
		_, mode, _ := cutLast(spec)
		return Mount{}, fault.New(fault.Usage, "mount %q has the unknown mode %q", spec, mode).
			Hint("write SOURCE:TARGET, then :ro or :rw")
	}
	mount.Source, err = resolve(base.Abs(mount.Source))
	return mount, err
}

// CheckMountSyntax is the part of ParseMount that doesn't look at the disk.
func CheckMountSyntax(spec string) error {
	_, err := splitMount(spec)
	return err
}

func splitMount(spec string) (Mount, error) {
	rest, readOnly := strings.CutSuffix(spec, ":ro")
	if !readOnly {
		rest = strings.TrimSuffix(spec, ":rw")
	}
	source, target, _ := cutLast(rest)
	if source == "" || target == "" {
		return Mount{}, fault.New(fault.Usage, "mount %q needs a source and a target", spec).
			Hint("write SOURCE:TARGET[:ro|rw], such as ~/data:/data:ro")
	}
	target, err := parseTarget(target)
	return Mount{Source: source, Target: target, ReadOnly: readOnly}, err
}

// ParseCopy reads SOURCE[:TARGET]. The copy keeps the source's name in the
// workspace if there is no target, and in the target if that ends in a slash.
func ParseCopy(spec string, base Base) (CopySpec, error) {
	source, target, err := splitCopy(spec, base)
	if err != nil {
		return CopySpec{}, err
	}
	source = base.Abs(source)
	resolved, err := resolve(source)
	if err != nil {
		return CopySpec{}, err
	}
	if target == "" || target == "." || target == "~" || strings.HasSuffix(target, "/") {
		target = path.Join(target, filepath.Base(filepath.Clean(source)))
	}
	if target, err = parseTarget(target); err != nil {
		return CopySpec{}, err
	}
	copySpec := CopySpec{Source: resolved, Target: target}
	if folder, _ := copySpec.Place(); folder == "" {
		return CopySpec{}, fault.New(fault.Usage, "can't copy to %s: only %s and %s are writable",
			target, Workspace, GuestHome).Hint("choose a target in one of those, or use --mount SOURCE:TARGET:ro")
	}
	return copySpec, nil
}

// Place splits the target into Workspace or GuestHome, and the path below it.
func (c CopySpec) Place() (folder, rel string) {
	for _, folder := range []string{Workspace, GuestHome} {
		if rel, ok := strings.CutPrefix(c.Target, folder+"/"); ok {
			return folder, rel
		}
	}
	return "", ""
}

func splitCopy(spec string, base Base) (source, target string, err error) {
	source, target, hasColon := cutLast(spec)
	switch {
	case source == "":
		return "", "", fault.New(fault.Usage, "copy %q needs a source", spec).
			Hint("write SOURCE[:TARGET], such as ~/notes.md:docs/")
	case !hasColon || !exists(base.Abs(spec)):
		return source, target, nil
	case exists(base.Abs(source)):
		return "", "", fault.New(fault.Usage, "copy %q is ambiguous: both %q and %q exist", spec, spec, source).
			Hint("write %q or %q", spec+":TARGET", source+":./"+target)
	}
	return spec, "", nil
}

func cutLast(text string) (before, after string, found bool) {
	i := strings.LastIndexByte(text, ':')
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+1:], true
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func resolve(source string) (string, error) {
	resolved, err := filepath.EvalSymlinks(source)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fault.New(fault.NotFound, "the source %q does not exist", source).
			Hint("check its spelling, or create it first")
	}
	if err != nil {
		return "", fault.New(fault.Failed, "can't use the source %q: %w", source, err)
	}
	return filepath.Abs(resolved)
}
