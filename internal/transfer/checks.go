package transfer

import (
	"archive/tar"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// Skipped is an entry that a copy has left out, with all that is in it.
type Skipped struct {
	// Path is from the top of what was copied.
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// mostSkipped bounds the list, and fails a copy that would pass it.
const mostSkipped = 10_000

// sieve decides what of a sandbox's may lie on the host.
type sieve struct{ skipped []Skipped }

func (s *sieve) keep(header *tar.Header, start []byte) (bool, error) {
	reason := danger(header, start)
	switch {
	case reason == "":
		return true, nil
	case header.Name == ".":
		return false, fault.New(fault.Refused, "it is %s", reason)
	case len(s.skipped) == mostSkipped:
		return false, fault.New(fault.Refused, "more than %d of its entries would have to be left out", mostSkipped)
	}
	s.skipped = append(s.skipped, Skipped{safefs.Abridge(header.Name), reason})
	return false, nil
}

// danger says what an entry is that the host must not have, or "".
func danger(header *tar.Header, start []byte) string {
	name, isLink := path.Base(header.Name), header.Typeflag == tar.TypeSymlink
	switch {
	case !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink}, header.Typeflag):
		return "a socket, a pipe or a device"
	case spells(name, ".git"):
		return "a git directory, whose settings git on the host would run"
	// Git takes any folder for a bare repository that has such a file. The rest could come with another copy.
	case spells(name, "HEAD") && (strings.HasPrefix(header.Linkname, "refs/") || isHead(start)):
		return "the HEAD of a git directory, whose settings git on the host would run"
	case spells(name, config.LocalFile):
		return "a file that foundry on the host would take for your own settings"
	// The copy may be merged with a folder that has a git directory, and that is no part of it.
	case isLink && (!staysInside(header.Name, header.Linkname) || namesGitDir(header.Linkname)):
		return "a symlink that leads out of the copy"
	}
	return ""
}

// spells reports whether a file system that ignores case and invisible characters takes name for word.
func spells(name, word string) bool {
	visible := strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Cf, c) {
			return -1
		}
		return c
	}, name)
	return strings.EqualFold(strings.TrimRight(visible, ". "), word)
}

func isHead(start []byte) bool { return regexp.MustCompile(`^(ref:|[0-9a-fA-F]{40})`).Match(start) }

// staysInside lets a link go up only at its start, where no other link can have changed what ".." means.
func staysInside(name, target string) bool {
	parts, depth := strings.Split(target, "/"), strings.Count(name, "/")
	for ; len(parts) > 0 && (parts[0] == ".." || parts[0] == "."); parts = parts[1:] {
		if parts[0] == ".." {
			depth--
		}
	}
	return name != "." && !path.IsAbs(target) && depth >= 0 && !slices.Contains(parts, "..")
}

func namesGitDir(target string) bool {
	return slices.ContainsFunc(strings.Split(target, "/"), func(part string) bool { return spells(part, ".git") })
}

const anywayHint = "choose another destination, or pass --allow-dangerous-mount to copy there anyway"

// checkTarget refuses to write among the user's credentials or foundry's own files, or in a git directory.
func checkTarget(guard *hostpath.Guard, target string) error {
	parent, err := state.RealPath(filepath.Dir(target))
	if err != nil {
		return err
	}
	target = filepath.Join(parent, filepath.Base(target))
	if entry, found := guard.Overlap(target); found {
		return fault.New(hostpath.CodeDangerous, "a copy to %q could replace %s (%s)", target, entry.What, entry.Path).
			Hint(anywayHint)
	}
	for ; target != filepath.Dir(target); target = filepath.Dir(target) {
		if err := refuseGitDir(target); err != nil {
			return err
		}
	}
	return nil
}

func refuseGitDir(name string) error {
	has := func(entry string) bool {
		_, err := safefs.Dir(name).Lstat(entry)
		return err == nil
	}
	if spells(filepath.Base(name), ".git") || has("HEAD") && has("refs") {
		return fault.New(hostpath.CodeDangerous, "%q is a git directory, whose hooks and settings git runs", name).
			Hint(anywayHint)
	}
	return nil
}

// sharedFolders are the host's folders that a sandbox can write, each with that sandbox's name. It could swap anything
// in them for a symlink at any moment, so no check of a path in them would hold until the copy is made.
type sharedFolders map[string]string

func findSharedFolders(host *record.Host) (sharedFolders, error) {
	boxes, err := host.ReadAll()
	shared := sharedFolders{}
	for _, box := range boxes {
		for _, folder := range append(hostpath.Writable(box.Settings.Mounts), box.Checkout().Dir()) {
			shared[folder] = box.Name
		}
	}
	return shared, err
}

// check refuses a path that lies in one of the folders, or leads through one.
func (s sharedFolders) check(name string) error {
	route := state.Follow(name)
	for folder, owner := range s {
		inFolder := func(link state.Symlink) bool { return state.Within(link.Path, folder) }
		if state.Within(route.End, folder) || slices.ContainsFunc(route.Links, inFolder) {
			const shared = "%q leads into %s, where the sandbox %s could swap it for a symlink"
			return fault.New(hostpath.CodeDangerous, shared, name, folder, owner).
				Hint("use a place outside that folder, or pass --allow-dangerous-mount")
		}
	}
	return nil
}
