package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/internal/toolchain/versions"
	"foundry/state"
)

// ProgramsFolder has the store's links by which the guest finds the programs that foundry adds to an image.
// NAME@VERSION leads into an entry, and NAME@latest to one of those. Only a fetch of the latest moves that link, so
// that the version which one repository pins never becomes every sandbox's.
const ProgramsFolder = "programs"

var programPackages = map[string]Want{
	"claude":   {Source: FromNPM, Package: "@anthropic-ai/claude-code"},
	"codex":    {Source: FromNPM, Package: "@openai/codex"},
	"gemini":   {Source: FromNPM, Package: "@google/gemini-cli"},
	"opencode": {Source: FromNPM, Package: "opencode-ai"},
	"tmux":     {Source: FromConda, Package: "tmux"},
	"gh":       {Source: FromConda, Package: "gh", Version: versions.Constraint{Min: guest.OldestGH}},
	guest.Node: {Source: FromConda, Package: "nodejs", Version: versions.Constraint{Min: "22"}},
}

// Programs are guest.AddedPrograms, as one store has them.
type Programs struct{ Root string }

func (p Programs) link(name, version string) string {
	return filepath.Join(p.Root, ProgramsFolder, guest.ProgramLink(name, version))
}

// Version returns the version of a program that sandboxes find under pin, or under "" as the latest.
// It is "" if that hasn't been fetched.
func (p Programs) Version(name, pin string) string {
	version := pin
	if pin == "" {
		target, _ := os.Readlink(p.link(name, guest.Latest)) // A link that can't be read is made again.
		_, version, _ = strings.Cut(target, "@")
	}
	if !safefs.Exists(p.link(name, version)) || !safefs.Exists(filepath.Join(p.Root, entryOf(name, version))) {
		return ""
	}
	return version
}

func entryOf(name, version string) string { return programPackages[name].at(version).entry() }

// Fetch makes sure of a program and of the Node that it may need, and returns its version.
// With update, it asks the registry for the latest even if there is one.
func (p Programs) Fetch(ctx context.Context, s *Store, name, pin string, update bool) (version string, err error) {
	want, known := programPackages[name]
	if !known {
		return "", fmt.Errorf("foundry adds no program %.80q", name)
	}
	if want.Check = []string{name, "--version"}; name == "tmux" {
		want.Check[1] = "-V"
	}
	switch version = p.Version(name, pin); {
	case pin != "":
		want.Version, want.exact, want.Refresh = versions.Constraint{Prefix: pin}, true, version == ""
	case version != "" && !update:
		want.Version, want.exact = versions.Constraint{Prefix: version}, true
	default:
		want.Version.Latest, want.Refresh = want.Source == FromNPM, want.Source == FromNPM || update
	}
	tool, err := s.Get(ctx, want)
	if err != nil {
		return "", err
	}
	// The program first, so that it can run with the image's Node if the store's can't be had.
	publish := func() error { return p.publish(tool, name, pin == "" && tool.Version != version) }
	if err := state.WithLock(ctx, s.Home.Lock("programs", s.Arch), nil, publish); err != nil {
		return "", err
	}
	if tool.Source != FromNPM {
		return tool.Version, nil
	}
	needs, err := needsNode(s.Dir(tool), name)
	if needs {
		due := time.Since(s.listOf(programPackages[guest.Node]).Asked) > listLife
		if _, err = p.Fetch(ctx, s, guest.Node, "", update && due); err != nil {
			err = fmt.Errorf("get its Node: %w", err)
		}
	}
	return tool.Version, err
}

// publish links to a tool's program, and perhaps makes that the latest. It needs the lock of the links.
func (p Programs) publish(tool Tool, name string, asLatest bool) error {
	folder := filepath.Join(p.Root, ProgramsFolder)
	if err := safefs.Dir(folder).Make(0o755); err != nil {
		return err
	}
	return safefs.In(folder, func(links *safefs.Root) error {
		// A sandbox may be following the link that is replaced.
		set := func(link, target string) error {
			const draft = ".new"
			if err := links.Symlink(draft, target); err != nil {
				return err
			}
			return links.Rename(draft, links, link)
		}
		point := func(tool Tool) error {
			program := path.Join("..", strings.TrimPrefix(tool.Bin(), GuestDir), name)
			return set(guest.ProgramLink(name, tool.Version), program)
		}
		if !safefs.Exists(p.link(name, tool.Version)) {
			if err := point(tool); err != nil {
				return err
			}
		}
		if !asLatest {
			return nil
		}
		// The time of its link tells Serves until when sandboxes could start the earlier version.
		if earlier := p.Version(name, ""); earlier != "" {
			if err := point(programPackages[name].at(earlier)); err != nil {
				return err
			}
		}
		return set(guest.ProgramLink(name, guest.Latest), guest.ProgramLink(name, tool.Version))
	})
}

// needsNode reads the start of a program of an npm package, whose link stays within its entry.
func needsNode(entry, name string) (bool, error) {
	file, err := os.OpenInRoot(entry, path.Join("bin", name))
	if err != nil {
		return false, err
	}
	start, err := io.ReadAll(io.LimitReader(file, 256))
	_, needs := guest.NeedsNode(string(start))
	return needs, errors.Join(err, file.Close())
}

// Serves reports whether a sandbox with these pins, made at that time, may start the entry's program or be running it.
func (e Entry) Serves(home state.Home, pinned map[string]string, made time.Time) bool {
	p := Programs{Root(home, e.arch)}
	for name, want := range programPackages {
		if !e.Holds(want.at(e.tool.Version)) {
			continue
		}
		if version := cmp.Or(pinned[name], p.Version(name, "")); version == e.tool.Version || pinned[name] != "" {
			return version == e.tool.Version
		}
		link, err := safefs.Lstat(p.link(name, e.tool.Version))
		return err == nil && link.ModTime().After(made)
	}
	return false
}
