// Package agents works out the files that let Claude Code, Codex, Gemini CLI and
// OpenCode start ready in a sandbox or under `foundry run`, with the user's own settings and without
// the user's secrets. It writes nothing, and never reads an agent's login on the host.
package agents

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/network"
	"foundry/templates"
)

// Setup is what the files depend on.
type Setup struct {
	// HostHome is the user's home. If it is empty, none of the user's settings are copied.
	HostHome string
	Getenv   func(string) string
	Grants   []credentials.Grant
	// Secrets are the real values that no file may hold.
	Secrets credentials.Secrets
	// Exposed says that programs get the real values in their variables, in place of placeholders.
	Exposed bool
	// Folders are those that an agent may start in, as the sandbox sees them.
	Folders []string
	// RunHome is set under `foundry run`, where the files lie in this folder of the host. The agents then see the
	// host's paths and programs as they are, but for those in OwnFolders.
	RunHome string

	// Checkout is the user's own checkout of the repository, if there is one. Nothing is copied from it.
	Checkout string
	// ProjectServers is the repository's .mcp.json.
	ProjectServers []byte
	// Shared are the paths of the host that the sandbox has as mounts and copies.
	Shared []Place
	// CheckPath refuses a path of the host that holds credentials.
	CheckPath func(path string) error
	// Policy and Variables are the sandbox's rules, and the names in its environment.
	Policy    *network.Policy
	Variables []string
}

// File is one file of a sandbox's home.
type File struct {
	Content []byte
	Mode    fs.FileMode
}

// Home is the agents' part of a sandbox's home.
type Home struct {
	// Files go by their paths from the top of the home.
	Files map[string]File
	// Documents are those of the files that foundry has composed of settings, which Merge can take apart.
	Documents map[string]bool
	// Skipped names the user's files and settings that are left out, each with its reason.
	Skipped []string
	// Unready names what the sandbox has and can't use, each with its fix.
	Unready []string
	// Programs are those that the sandbox should have, each with a hook or a server that runs it.
	Programs map[string]string
}

// renderer adapts each agent's settings to the sandbox.
type renderer struct {
	copier
	// hookFolders are the agents whose folder of hooks has been copied.
	hookFolders map[agentFolder]bool
}

// Render reads the user's files, and writes nothing. One of theirs that can't
// be used is skipped; only a failure to make foundry's own is an error.
func Render(setup Setup) (Home, error) {
	home := Home{Files: map[string]File{}, Documents: map[string]bool{}, Programs: map[string]string{}}
	r := &renderer{copier{Setup: setup, Home: home, sources: map[string]string{}}, map[agentFolder]bool{}}
	err := errors.Join(r.claude(), r.codex(), r.gemini(), r.opencode())
	r.copyFromHost(r.hostPath("", ".agents"), ".agents", plain, "skills")
	if r.underRun() {
		r.redirectOwnFolders()
	}
	r.Skipped, r.Unready = abridge(r.Skipped), abridge(r.Unready)
	return r.Home, err
}

// hostPath is the value of variable, or else a path in the user's home. It is "" if nothing is copied.
func (s Setup) hostPath(variable, inHome string) string {
	if s.HostHome == "" {
		return ""
	}
	return cmp.Or(s.Getenv(variable), filepath.Join(s.HostHome, inHome))
}

func (h *Home) skip(what string, why error) {
	h.Skipped = append(h.Skipped, fmt.Sprintf("%s (%v)", what, why))
}

func (r *renderer) unready(what, fix string) {
	if !r.Secrets.InText(fix) {
		r.Unready = append(r.Unready, fmt.Sprintf("%s: %.400s", what, fix))
	}
}

// Notes returns what the user should be told of the settings that don't work as they do on the host.
func (h Home) Notes(s Setup) (notes []string) {
	add := func(heading string, lines []string) {
		if len(lines) > 0 {
			notes = append(notes, heading+":"+s.Shorten("\n  "+strings.Join(lines, "\n  ")))
		}
	}
	add("skipped, of your agents' settings", h.Skipped)
	if s.underRun() {
		add("these won't work under foundry run yet", h.Unready)
	} else {
		add("these won't work in the sandbox yet", h.Unready)
	}
	return notes
}

// Shorten spells the user's home as ~ in a note.
func (s Setup) Shorten(text string) string {
	if s.HostHome == "" {
		return text
	}
	return strings.ReplaceAll(text, " "+s.HostHome+"/", " ~/")
}

const maxNotes = 30

// abridge drops repeated lines, and counts those past maxNotes.
func abridge(lines []string) []string {
	seen := map[string]bool{}
	lines = slices.DeleteFunc(lines, func(line string) (again bool) {
		again, seen[line] = seen[line], true
		return again
	})
	if len(lines) > maxNotes {
		return append(lines[:maxNotes], fmt.Sprintf("and %d more", len(lines)-maxNotes))
	}
	return lines
}

func (s Setup) placeholder(variable string) string {
	if at := slices.IndexFunc(s.Grants, func(g credentials.Grant) bool { return g.Env == variable }); at >= 0 {
		return s.Grants[at].Placeholder
	}
	return ""
}

// addNote ends an agent's instructions, which may be the user's own, with the note on the sandbox.
func (r *renderer) addNote(path string) {
	own, note := r.Files[path].Content, templates.AgentNote()
	if r.underRun() {
		note = templates.RunNote()
	}
	if len(own) > 0 {
		own = append(own, "\n\n"...)
	}
	r.Files[path] = File{append(own, note...), 0o644}
}
