// Package editor starts the user's editor on a container, an ssh host or a folder. It may run no
// program but an editor from a folder that no sandbox can write. It is not an API.
package editor

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/hostprogram"
)

// Kind is an editor, named as its command is.
type Kind string

// The editors.
const (
	Code   Kind = "code"
	Cursor Kind = "cursor"
	Zed    Kind = "zed"
)

// CodeMissing is the code for an editor whose command is not installed.
const CodeMissing fault.Code = "editor_not_found"

// ParseKind reads an editor's name.
func ParseKind(name string) (Kind, error) {
	if !slices.Contains([]Kind{Code, Cursor, Zed}, Kind(name)) {
		return "", fault.New(fault.Usage, "%q is not an editor that foundry knows", name).
			Hint("choose code, cursor or zed; any other can use `foundry ssh-config` or `foundry path`")
	}
	return Kind(name), nil
}

// CanAttach reports whether the editor can work inside a container of that engine. It isn't told how to log in to an
// engine on another machine.
func (k Kind) CanAttach(engine backend.Endpoint) bool {
	return k != Zed && strings.HasPrefix(engine.Host, "unix://")
}

// Program is an installed editor.
type Program struct {
	Kind
	path string
}

// Find looks for an editor on the PATH. With no kind it takes the first.
func Find(kind Kind) (Program, error) {
	// Some distributions call Zed's command zeditor.
	for _, known := range []Program{{Code, "code"}, {Cursor, "cursor"}, {Zed, "zeditor"}, {Zed, "zed"}} {
		if known.Kind == kind || kind == "" {
			if path, err := hostprogram.LookPath(known.path); err == nil {
				return Program{known.Kind, path}, nil
			}
		}
	}
	const hint = "install the editor's shell command from its command palette, " +
		"or give any editor a host from `foundry ssh-config`, or the folder that `foundry path` prints"
	if kind == "" {
		return Program{}, fault.New(CodeMissing, "none of code, cursor and zed is on the PATH").Hint(hint)
	}
	return Program{}, fault.New(CodeMissing, "%s is not on the PATH", kind).Hint(hint)
}

// OpenFolder opens a folder of the host's.
func (p Program) OpenFolder(ctx context.Context, dir string) error { return p.run(ctx, dir) }

// Attach opens a folder of a running container.
func (p Program) Attach(ctx context.Context, engine backend.Endpoint, container backend.ID, dir string) error {
	type settings struct {
		Host string `json:"host"`
	}
	target, err := json.Marshal(struct {
		Container string   `json:"containerName"`
		Settings  settings `json:"settings"`
	}{"/" + string(container), settings{engine.Host}})
	if err != nil {
		return err
	}
	uri := url.URL{Scheme: "vscode-remote", Host: "attached-container+" + hex.EncodeToString(target), Path: dir}
	return p.run(ctx, "--folder-uri", uri.String())
}

// OpenOverSSH opens a folder of a host that the user's ssh settings know.
func (p Program) OpenOverSSH(ctx context.Context, host, dir string) error {
	if p.Kind == Zed {
		return p.run(ctx, (&url.URL{Scheme: "ssh", Host: host, Path: dir}).String())
	}
	uri := url.URL{Scheme: "vscode-remote", Host: "ssh-remote+" + host, Path: dir}
	return p.run(ctx, "--folder-uri", uri.String())
}

// run waits for the editor's command, which hands over to a window and ends.
func (p Program) run(ctx context.Context, args ...string) error {
	cmd := hostprogram.Command(ctx, os.Environ(), p.path, args...)
	// The caller may stand in a folder that a sandbox writes, and the window may keep the pipe.
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	output, err := cmd.CombinedOutput()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s failed: %w: %s", p.path, err, bytes.TrimSpace(output))
	}
	return nil
}
