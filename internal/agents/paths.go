package agents

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/state"
)

// Place is a path of the host, and where the sandbox has it.
type Place struct{ Host, Guest string }

func (p Place) translate(source string) (guest string, within bool) {
	if p.Host == "" || !state.Within(source, p.Host) {
		return "", false
	}
	return path.Join(p.Guest, strings.TrimPrefix(source, p.Host)), true
}

// alreadyInside returns where an agent can read a path of the host without a copy in its home.
func (s Setup) alreadyInside(source string) (guest string, found bool) {
	if s.underRun() && !s.isClosed(source) {
		return source, true
	}
	return s.sharedAt(source)
}

// sharedAt returns where the sandbox has a path of the host through its workspace, a mount or a copy.
func (s Setup) sharedAt(source string) (guest string, found bool) {
	places := slices.Clone(s.Shared)
	// A home that is one repository holds much that the repository doesn't.
	if s.Checkout != "" && !s.underRun() && !state.Within(realPath(s.HostHome), s.Checkout) {
		places = append(places, Place{s.Checkout, hostpath.Workspace})
	}
	// A link of the repository's is followed inside, and never here.
	parent := filepath.Join(realPath(filepath.Dir(source)), filepath.Base(source))
	for _, spelling := range []string{source, parent, realPath(source)} {
		for _, place := range places {
			if guest, found = place.translate(spelling); found {
				return guest, true
			}
		}
	}
	return "", false
}

func realPath(name string) string {
	if actual, err := state.RealPath(name); err == nil {
		return actual
	}
	return name
}

// agentFolder is an agent's own folder on the host, which may be "", and its name in the sandbox's home.
type agentFolder struct{ host, name string }

// inHome returns the place in the sandbox's home for a path of the host.
func (s Setup) inHome(source string, own agentFolder) string {
	for _, place := range []Place{{own.host, own.name}, {s.HostHome, "."}} {
		if name, within := place.translate(source); within {
			return name
		}
	}
	return path.Join(own.name, "host", source)
}

func (s Setup) inGuestHome(name string) string {
	return path.Join(cmp.Or(s.RunHome, hostpath.GuestHome), name)
}

// expandHome returns text as an absolute path, if it is one or starts from the home.
func (s Setup) expandHome(text string) (source string, isPath bool) {
	for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(text, home); ok {
			return filepath.Join(s.HostHome, rest), true
		}
	}
	return filepath.Clean(text), filepath.IsAbs(text)
}

// copyNamed copies a text file that the user's settings name. Unlike those in an agent's own folders, it may be any
// file of the host.
func (c *copier) copyNamed(source, to string) error {
	actual, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	if err := c.checkPath(actual); err != nil {
		return err
	}
	if top := c.foreignRepository(source); top != "" && !state.Within(actual, top) {
		return errors.New("it is a repository's link to something outside")
	}
	if credentials.IsSecretFile(filepath.Base(actual)) {
		return errSecret
	}
	info, err := safefs.Lstat(actual)
	if err != nil {
		return err
	}
	return c.copyFile(actual, to, info, scripts)
}

func (s Setup) checkPath(source string) error {
	if s.CheckPath == nil {
		return nil
	}
	return s.CheckPath(source)
}

// foreignRepository returns the top of the git checkout that holds a file, unless that is where the user keeps their
// home or their agents' settings. Others may have written such a checkout.
func (s Setup) foreignRepository(source string) string {
	top := realPath(filepath.Dir(source))
	for !safefs.Exists(filepath.Join(top, ".git")) {
		if top == filepath.Dir(top) {
			return ""
		}
		top = filepath.Dir(top)
	}
	claude, gemini := s.hostPath("CLAUDE_CONFIG_DIR", ".claude"), s.hostPath("", ".gemini")
	for _, own := range []string{
		s.HostHome, s.hostPath("CODEX_HOME", ".codex") + "/config.toml",
		claude + "/CLAUDE.md", claude + "/settings.json", gemini + "/GEMINI.md", gemini + "/settings.json",
	} {
		if state.Within(realPath(own), top) {
			return ""
		}
	}
	return top
}

// needsMount is the reason to leave out what depends on a path of the host.
func (s Setup) needsMount(source string, own agentFolder) error {
	if s.checkPath(source) != nil && safefs.Exists(source) {
		return fmt.Errorf("it uses %s, which holds credentials and stays on the host", source)
	}
	// A server's script seldom stands alone.
	folder := source
	if isScript(source) {
		folder = filepath.Dir(source)
		if slices.Contains([]string{"dist", "build", "src", "lib"}, filepath.Base(folder)) {
			folder = filepath.Dir(folder)
		}
	}
	if s.checkPath(folder) != nil {
		folder = source
	}
	if s.underRun() {
		return fmt.Errorf("it uses %s; add %s to filesystem.allow_read", source, folder)
	}
	return fmt.Errorf("it uses %s; add --mount %s:%s:ro", source, folder, s.inGuestHome(s.inHome(folder, own)))
}
