// Package agents works out the files that let Claude Code, Codex, Gemini CLI and
// OpenCode start ready in a sandbox, with the user's own settings and without
// the user's secrets. It writes nothing, and never reads an agent's login on the host.
package agents

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"foundry/credentials"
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
	// Skipped names the user's files and settings that are left out, each with its reason.
	Skipped []string
}

type renderer struct {
	Setup
	Home
	size, count int
}

// Render reads the user's files, and writes nothing. One of theirs that can't
// be used is skipped; only a failure to make foundry's own is an error.
func Render(setup Setup) (Home, error) {
	r := &renderer{Setup: setup, Home: Home{Files: map[string]File{}}}
	err := errors.Join(r.claude(), r.codex(), r.gemini(), r.opencode())
	r.copyFromHost(r.hostPath("", ".agents"), ".agents", "skills")
	return r.Home, err
}

// hostPath is the value of variable, or else a path in the user's home. It is "" if nothing is copied.
func (r *renderer) hostPath(variable, inHome string) string {
	if r.HostHome == "" {
		return ""
	}
	return cmp.Or(r.Getenv(variable), filepath.Join(r.HostHome, inHome))
}

func (r *renderer) skip(what string, why error) {
	r.Skipped = append(r.Skipped, fmt.Sprintf("%s (%v)", what, why))
}

func (r *renderer) placeholder(variable string) string {
	if at := slices.IndexFunc(r.Grants, func(g credentials.Grant) bool { return g.Env == variable }); at >= 0 {
		return r.Grants[at].Placeholder
	}
	return ""
}

// addNote ends an agent's instructions, which may be the user's own, with the note on the sandbox.
func (r *renderer) addNote(path string) {
	own := r.Files[path].Content
	if len(own) > 0 {
		own = append(own, "\n\n"...)
	}
	r.Files[path] = File{append(own, templates.AgentNote()...), 0o644}
}
