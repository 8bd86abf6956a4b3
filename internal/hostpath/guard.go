package hostpath

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/state"
)

// CodeDangerous is the code of a source that the guard refuses.
const CodeDangerous fault.Code = "dangerous_mount"

const dangerousHint = "choose a narrower source, or pass --allow-dangerous-mount to give the sandbox this anyway"

// InUse names the paths to protect that the guard can't find by itself.
type InUse struct {
	Home state.Home
	// DockerEndpoint is the engine's socket, as a path or a unix:// URL. Other URLs are ignored.
	DockerEndpoint string
	// CredentialFiles are the absolute paths that configured credentials are read from.
	CredentialFiles []string
}

// Guard refuses sources that would expose credentials, Docker or foundry itself.
type Guard struct{ protected []Protected }

// NewGuard finds the protected paths, and where symlinks take them.
func NewGuard(getenv func(string) string, inUse InUse) (*Guard, error) {
	stores, err := CredentialPaths(getenv)
	if err != nil {
		return nil, err
	}
	system, err := locate(systemStores, getenv)
	if err != nil {
		return nil, err
	}
	named := append([]Protected{{strings.TrimPrefix(inUse.DockerEndpoint, "unix://"), "the Docker socket"}}, stores...)
	for _, store := range stores {
		named = append(named, linksIn(store)...)
	}
	for _, file := range inUse.CredentialFiles {
		named = append(named, Protected{file, "a credential in your config"})
	}
	named = append(append(named, Protected{string(inUse.Home), "foundry's home"}), system...)

	guard := &Guard{}
	for _, entry := range named {
		if !filepath.IsAbs(entry.Path) {
			continue
		}
		for _, name := range places(entry.Path) {
			if last := len(guard.protected) - 1; last < 0 || guard.protected[last].Path != name {
				guard.protected = append(guard.protected, Protected{name, entry.What})
			}
		}
	}
	return guard, nil
}

// linksIn finds the files that a dotfile manager keeps elsewhere.
func linksIn(store Protected) []Protected {
	entries, err := os.ReadDir(store.Path)
	if err != nil {
		return nil // It is no folder, or the user can't list it, and then a sandbox with their uid can't either.
	}
	var links []Protected
	for _, entry := range entries {
		name := filepath.Join(store.Path, entry.Name())
		if entry.Type() == fs.ModeSymlink && realPath(name) != os.DevNull {
			links = append(links, Protected{name, store.What})
		}
	}
	return links
}

// realPath keeps the spelling of a path that the user may not look into.
func realPath(name string) string {
	if resolved, err := state.RealPath(name); err == nil {
		return resolved
	}
	return filepath.Clean(name)
}

// Check refuses a source that is a protected path, lies in one or holds one,
// whether or not that path exists yet. It also refuses any socket or device.
func (g *Guard) Check(source string) error {
	source, err := resolve(source)
	if err != nil {
		return err
	}
	if entry, found := g.Overlap(source); found {
		return fault.New(CodeDangerous, "%q would expose %s (%s)", source, entry.What, entry.Path).Hint(dangerousHint)
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return fault.New(CodeDangerous, "%q is %s, which would be a way out of the sandbox",
			source, kindOf(info.Mode())).Hint(dangerousHint)
	}
	return nil
}

// Overlap finds a protected path that name is, lies in or holds. Neither need exist.
func (g *Guard) Overlap(name string) (Protected, bool) {
	for _, entry := range g.protected {
		// Desktops mount removable disks in /run/media.
		if entry.Path == "/run" && state.Within(name, "/run/media") {
			continue
		}
		if contains(entry.Path, name) || contains(name, entry.Path) {
			return entry, true
		}
	}
	return Protected{}, false
}

func kindOf(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSocket != 0:
		return "a socket"
	case mode&fs.ModeNamedPipe != 0:
		return "a named pipe"
	case mode&fs.ModeDevice != 0:
		return "a device"
	case mode&fs.ModeSymlink != 0:
		return "a symlink"
	case mode.IsDir():
		return "a folder"
	}
	return "a file"
}
