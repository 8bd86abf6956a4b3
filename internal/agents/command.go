package agents

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/state"
)

var (
	// hostPrograms work only with the host's desktop or engine.
	hostPrograms = []string{
		"afplay", "aplay", "foundry", "notify-send", "open", "osascript", "paplay", "pbcopy", "pbpaste", "say",
		"terminal-notifier", "xdg-open",
	}
	enginePrograms = []string{"docker", "docker-compose", "podman"}
	// portablePrograms are the same wherever they were installed, so the sandbox's own can stand in.
	portablePrograms = []string{
		"bash", "bun", "bunx", "deno", "env", "git", "jq", "node", "npm", "npx", "pnpm", "python", "python3", "ruby",
		"sh", "uv", "uvx", "zsh",
	}
	// ownFolders are those that a sandbox has of its own.
	ownFolders = []string{
		"/bin", "/dev", "/etc", "/proc", "/tmp", "/usr/bin", "/usr/lib", "/usr/share", "/var/tmp", hostpath.Workspace,
	}
	scriptExtensions = []string{
		".awk", ".bash", ".cjs", ".fish", ".jq", ".js", ".mjs", ".mts", ".pl", ".py", ".rb", ".sh", ".ts", ".zsh",
	}
)

func isScript(name string) bool { return slices.Contains(scriptExtensions, path.Ext(name)) }

// command turns what a hook or an MCP server runs on the host into what it runs in the sandbox.
type command struct {
	*renderer
	own agentFolder
	// bringsScripts has the scripts that it names copied. Otherwise they need a mount.
	bringsScripts bool
	// programs are those that it expects the sandbox to have.
	programs []string
}

// words returns a program and its arguments as the sandbox has them.
func (c *command) words(words []string) (adapted []string, err error) {
	adapted = make([]string, len(words))
	for i, word := range words {
		if i == 0 {
			adapted[i], err = c.program(word)
		} else {
			adapted[i], err = c.argument(word)
		}
		if err != nil {
			return nil, err
		}
	}
	return adapted, nil
}

func checkProgram(word string) error {
	switch name := path.Base(word); {
	case slices.Contains(enginePrograms, name):
		return fmt.Errorf("it runs %s, which a sandbox lacks; start it with npx or uvx, or serve it on the host "+
			"over HTTP and --allow localhost:PORT", name)
	case slices.Contains(hostPrograms, name), strings.HasSuffix(name, ".exe"):
		return fmt.Errorf("it runs %s, which works only on the host", name)
	}
	return nil
}

func (c *command) program(word string) (string, error) {
	if err := checkProgram(word); err != nil {
		return "", err
	}
	source, isPath := c.expandHome(word)
	if guest, found := c.alreadyInside(source); isPath && found {
		return guest, nil
	}
	name := path.Base(word)
	switch inVenv := strings.Contains(word, "env/") || strings.Contains(word, "envs/"); {
	case !isPath && strings.ContainsAny(word, "/$"):
		return word, nil
	case slices.Contains(portablePrograms, name) && !c.isSandboxes(source) && !inVenv:
		word = name
	case isPath && !c.isSandboxes(source):
		if c.bringsScripts {
			guest, err := c.script(source)
			c.programs = append(c.programs, interpreterOf(c.Files[c.inHome(source, c.own)].Content)...)
			return guest, err
		}
		if isScript(source) || c.underRun() {
			return "", c.needsMount(source, c.own)
		}
		return "", errHostProgram(source)
	}
	c.programs = append(c.programs, word)
	return word, nil
}

func errHostProgram(source string) error {
	return fmt.Errorf("it runs %s, a program of the host; name it without its folder, and add it to the sandbox with "+
		"`tools` or `packages`", source)
}

// isSandboxes reports whether a path means something of the sandbox's own there.
func (c *command) isSandboxes(source string) bool {
	within := func(folder string) bool { return state.Within(source, folder) }
	return !within(c.HostHome) &&
		(source == "/" || within(hostpath.GuestHome) || slices.ContainsFunc(ownFolders, within))
}

func (c *command) argument(word string) (string, error) {
	if flag, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(flag, "-") {
		value, err := c.argument(value)
		return flag + "=" + value, err
	}
	source, isPath := c.expandHome(word)
	if !isPath {
		return word, nil
	}
	if guest, found := c.alreadyInside(source); found {
		return guest, nil
	}
	name, exists := c.inHome(source, c.own), safefs.Exists(source)
	_, copied := c.Files[name]
	switch inOwn := state.Within(source, c.own.host); {
	case c.isSandboxes(source), !exists && !inOwn && !state.Within(source, c.HostHome):
		return word, nil
	case c.bringsScripts && (isScript(source) || exists && path.Ext(source) == ".md"):
		return c.script(source)
	case copied, !isScript(source) && (!exists || inOwn):
		return c.inGuestHome(name), nil
	}
	return "", c.needsMount(source, c.own)
}

// script copies a script, and returns where it lies in the sandbox.
func (c *command) script(source string) (string, error) {
	name := c.inHome(source, c.own)
	var err error
	// Instructions that are there already have had their imports changed, and the note added.
	if _, copied := c.Files[name]; !copied {
		err = c.copyNamed(source, name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s doesn't exist", source)
	case errors.Is(err, errNotText), errors.Is(err, errTooLarge):
		return "", errHostProgram(source)
	case err != nil:
		return "", fmt.Errorf("%s: %w", source, err)
	}
	return c.inGuestHome(name), nil
}

// interpreterOf returns the program that a script's first line names, if any.
func interpreterOf(script []byte) []string {
	line, _, _ := strings.Cut(string(script), "\n")
	line, named := strings.CutPrefix(line, "#!")
	words := slices.DeleteFunc(strings.Fields(line), func(word string) bool {
		return !named || word == "/usr/bin/env" || strings.HasPrefix(word, "-")
	})
	return words[:min(1, len(words))]
}

// expect notes the programs that what needs, for a look once the sandbox is set up.
func (c *command) expect(what string) {
	const most = 50
	for _, program := range c.programs {
		if _, noted := c.Programs[program]; !noted && len(c.Programs) < most {
			c.Programs[program] = what
		}
	}
}
