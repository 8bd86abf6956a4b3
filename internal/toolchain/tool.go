// Package toolchain keeps the tools that sandboxes share: one read-only folder for each exact version, which is filled
// once from conda-forge or npm. It knows nothing of sandboxes. It may take nothing of a repository's but names and
// versions, and runs no downloaded program on the host.
package toolchain

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"foundry/internal/toolchain/versions"
)

// GuestDir is where containers have the store.
const GuestDir = "/foundry/tools"

// ErrOffline says that nothing can be downloaded for a sandbox: its network mode forbids that, or no registry answers.
var ErrOffline = errors.New("no package registry is in reach")

// Source is where a tool comes from.
type Source string

// The sources. The last two also name folders of the store.
const (
	FromImage Source = "image"
	FromConda Source = "conda"
	FromNPM   Source = "npm"
)

// Tool is one version of a tool. Its JSON is stored, and is a contract.
type Tool struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Source is empty in a dry run, where Version is what was asked for.
	Source  Source `json:"source,omitempty"`
	Package string `json:"package,omitempty"`
	// From is the file or setting that asks for it.
	From string `json:"from,omitempty"`
}

func (t Tool) String() string { return t.Name + " " + t.Version }

// Stored reports whether the tool lies in the store.
func (t Tool) Stored() bool { return t.Source == FromConda || t.Source == FromNPM }

// Prefix is the folder of a stored tool, as containers see it.
func (t Tool) Prefix() string { return path.Join(GuestDir, t.entry()) }

// Bin is the folder with a stored tool's own programs, and none of those that it depends on.
func (t Tool) Bin() string {
	if t.Source == FromConda {
		return path.Join(t.Prefix(), ownPrograms)
	}
	return path.Join(t.Prefix(), "bin")
}

// entry is the tool's path in the store. What lies there depends on that path alone, and not on who asked first.
func (t Tool) entry() string { return path.Join(packageDir(t.Source, t.Package), t.Version) }

func packageDir(source Source, name string) string {
	return path.Join(string(source), strings.ReplaceAll(name, "/", "+"))
}

// OnPath returns those of tools that are stored, and so go before the image's PATH.
func OnPath(tools []Tool) []Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t Tool) bool { return !t.Stored() })
}

// SearchPath returns rest with the folders of tools in front. npm's come first, as Node brings an npm of its own.
func SearchPath(tools []Tool, rest string) string {
	tools = OnPath(tools)
	slices.SortStableFunc(tools, func(a, b Tool) int { return cmp.Compare(b.Source, a.Source) })
	var dirs []string
	for _, tool := range tools {
		dirs = append(dirs, tool.Bin())
	}
	return strings.Join(append(dirs, rest), ":")
}

// Want is a package in any of the versions that will do.
type Want struct {
	Source  Source
	Package string
	Version versions.Constraint
	// Refresh asks the registry again which versions it has, and takes the best of those.
	Refresh bool
	// Check, if set, is a program of the package with its arguments, which must succeed before a new entry counts.
	Check []string

	// exact refuses a version that only begins with Version.Prefix.
	exact bool
}

func (w Want) at(version string) Tool {
	return Tool{Name: nameOf(w.Package), Version: version, Source: w.Source, Package: w.Package}
}

var (
	plainName    = lazily(`^[a-z0-9][a-z0-9._-]{0,99}$`)
	plainVersion = lazily(`^[0-9][0-9A-Za-z._+-]{0,63}$`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// check keeps a name from being read as a channel, a URL, a file, an option or a path. The versions that an installer
// is given come from its registry's list, and never from the Want.
func (w Want) check() error {
	parts := []string{w.Package}
	if scoped, ok := strings.CutPrefix(w.Package, "@"); ok && w.Source == FromNPM {
		scope, name, _ := strings.Cut(scoped, "/")
		parts = []string{scope, name}
	}
	isFile := slices.Contains([]string{".conda", ".bz2", ".tgz", ".tar", ".gz"}, path.Ext(w.Package))
	isOdd := func(part string) bool { return !plainName().MatchString(part) }
	if isFile || slices.ContainsFunc(parts, isOdd) || !w.at("").Stored() {
		return fmt.Errorf("%.80q is not the plain name of a package", w.Package)
	}
	return nil
}
