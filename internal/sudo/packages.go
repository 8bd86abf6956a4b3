package sudo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// The files in which apt and apk keep what is installed. Each is replaced by a rename.
const (
	dpkgStatus = "/var/lib/dpkg/status"
	aptStates  = "/var/lib/apt/extended_states"
	apkWorld   = "/etc/apk/world"
)

func readIfThere(file string) (string, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return string(text), err
}

// debianPackages returns the packages of a control file that have a line with one of the beginnings.
func debianPackages(file string, beginnings ...string) (names []string, err error) {
	text, err := readIfThere(file)
	name := ""
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "Package:"); ok {
			name = strings.TrimSpace(rest)
		} else if slices.ContainsFunc(beginnings, func(start string) bool { return strings.HasPrefix(line, start) }) {
			names = append(names, name)
		}
	}
	return names, err
}

func apkPackages(root string) ([]string, error) {
	text, err := readIfThere(root + apkWorld)
	var names []string
	for _, entry := range strings.Fields(text) {
		// A dot begins a name that stands for a group, and the others begin a version or a repository.
		if end := strings.IndexAny(entry+"=", "=<>~@"); end > 0 && entry[0] != '.' && entry[0] != '!' {
			names = append(names, entry[:end])
		}
	}
	return names, err
}

// chosenPackages are those that somebody asked for by name, and not those that came with them.
func chosenPackages(root string) ([]string, error) {
	wanted, unread := debianPackages(root+dpkgStatus, "Status: install ", "Status: hold ")
	automatic, unmarked := debianPackages(root+aptStates, "Auto-Installed: 1")
	world, err := apkPackages(root)
	return append(without(wanted, automatic), world...), errors.Join(unread, unmarked, err)
}

// missingPackages returns those of names that are not wholly installed.
func missingPackages(root string, names []string) ([]string, error) {
	whole, unread := debianPackages(root+dpkgStatus, "Status: install ok installed", "Status: hold ok installed")
	world, err := apkPackages(root)
	return without(names, append(whole, world...)), errors.Join(unread, err)
}

func without(all, some []string) []string {
	some = slices.Sorted(slices.Values(some))
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		_, found := slices.BinarySearch(some, name)
		return found
	})
}

// packageNote keeps NoteFile up to date.
type packageNote struct {
	root, file string
	// chosen are the packages at the last look, and stale says that they may have changed since.
	chosen []string
	stale  bool
}

// update notes only the changes, so that a package stays on the list while it can't be installed again.
func (n *packageNote) update() error {
	before := n.chosen
	now, err := chosenPackages(n.root)
	if err != nil {
		return err
	}
	n.chosen, n.stale = now, false
	added, removed := without(now, before), without(before, now)
	if len(added)+len(removed) == 0 {
		return nil
	}
	text, err := readIfThere(n.file)
	if err = errors.Join(err, os.MkdirAll(path.Dir(n.file), 0o755)); err != nil {
		return err
	}
	names := append(without(strings.Fields(text), removed), added...)
	slices.Sort(names)
	draft := fmt.Sprint(n.file, ".", os.Getpid())
	if err := os.WriteFile(draft, []byte(strings.Join(append(slices.Compact(names), ""), "\n")), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, n.file)
}
