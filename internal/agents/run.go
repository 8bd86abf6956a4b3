package agents

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/hostpath"
	"foundry/state"
)

func (s Setup) underRun() bool { return s.RunHome != "" }

// homeVariable is HOME as an agent has it.
func (s Setup) homeVariable() string {
	if s.underRun() {
		return s.HostHome
	}
	return hostpath.GuestHome
}

// OwnFolders lists where the user's agents keep their settings, logins and conversations.
func OwnFolders(userHome string, getenv func(string) string) (folders []string) {
	for _, name := range []string{".claude", ".codex", ".gemini"} {
		folders = append(folders, filepath.Join(userHome, name))
	}
	folders = append(folders, getenv("CLAUDE_CONFIG_DIR"), getenv("CODEX_HOME"))
	for _, base := range OpenCodeBases {
		folders = append(folders, filepath.Join(base.OnHost(userHome, getenv), "opencode"))
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return !filepath.IsAbs(folder) })
}

// InstallFolders are where, in one of OwnFolders, an agent's installer puts the program.
var InstallFolders = []string{"bin", "local", "packages"}

// Base is one of the XDG base folders: the variable that names it, and its usual place in a home.
type Base struct{ Variable, InHome string }

// OnHost returns where the user has it.
func (b Base) OnHost(userHome string, getenv func(string) string) string {
	return cmp.Or(getenv(b.Variable), filepath.Join(userHome, b.InHome))
}

// OpenCodeBases each hold a folder "opencode". OpenCode has no variable of its own that moves those.
var OpenCodeBases = []Base{
	{"XDG_CONFIG_HOME", ".config"}, {"XDG_DATA_HOME", ".local/share"}, {"XDG_STATE_HOME", ".local/state"},
}

// RunVariables lead the other agents to their files in runHome. An empty value is a variable to remove.
// It has none for an agent whose own folder stays in use.
func RunVariables(runHome, userHome string, getenv func(string) string, stays func(string) bool) map[string]string {
	// Without this, Claude Code won't work unattended as root.
	variables := map[string]string{"IS_SANDBOX": "1"}
	if !stays(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(userHome, ".claude"))) {
		variables["CLAUDE_CONFIG_DIR"] = filepath.Join(runHome, ".claude")
		variables["CLAUDE_CODE_PLUGIN_CACHE_DIR"] = ""
	}
	if !stays(cmp.Or(getenv("CODEX_HOME"), filepath.Join(userHome, ".codex"))) {
		variables["CODEX_HOME"], variables["CODEX_SQLITE_HOME"] = filepath.Join(runHome, ".codex"), ""
	}
	if !stays(filepath.Join(userHome, ".gemini")) {
		variables["GEMINI_CLI_HOME"] = runHome
	}
	return variables
}

func (s Setup) isClosed(source string) bool {
	return slices.ContainsFunc(OwnFolders(s.HostHome, s.Getenv), func(folder string) bool {
		return state.Within(source, folder) || state.Within(realPath(source), realPath(folder))
	})
}

// redirectOwnFolders has the copied files name each other. Under `foundry run`, ~ is still the user's home, in which
// the originals are hidden.
func (r *renderer) redirectOwnFolders() {
	var pairs []string
	for _, home := range []string{r.HostHome, "~", "$HOME", "${HOME}"} {
		for _, folder := range []string{"/.claude/", "/.codex/", "/.gemini/"} {
			pairs = append(pairs, home+folder, r.RunHome+folder)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	for name := range r.sources {
		if file, kept := r.Files[name]; kept && bytes.IndexByte(file.Content, 0) < 0 {
			r.Files[name] = File{[]byte(replacer.Replace(string(file.Content))), file.Mode}
		}
	}
}
