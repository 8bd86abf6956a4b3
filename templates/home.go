package templates

import _ "embed" // for the files of a sandbox's home

var (
	//go:embed claude-permissions.json
	claudePermissions string
	//go:embed agent-note.md
	agentNote string
	//go:embed run-note.md
	runNote string
	//go:embed tmux.conf
	tmuxConf string
	//go:embed bashrc
	bashrc string
	//go:embed profile
	profile string
)

// ClaudePermissions returns the JSON of Claude Code's allow and deny lists.
func ClaudePermissions() []byte { return []byte(claudePermissions) }

// AgentNote returns what each agent is told of its sandbox.
func AgentNote() []byte { return []byte(agentNote) }

// RunNote is AgentNote for an agent under `foundry run`.
func RunNote() []byte { return []byte(runNote) }

// PathPrefix goes before the image's PATH, with a colon between them. It holds
// the folders that Environment sends installed programs to.
const PathPrefix = "/home/dev/.local/bin:/home/dev/go/bin:/home/dev/.cargo/bin:" + pnpmHome + ":" + pnpmHome + "/bin:" +
	GemHome + "/bin"

// GemHome is where gem and Bundler install, since Ruby's own folders may be read-only.
const GemHome = "/home/dev/.gem"

// pnpmHome is where pnpm installs programs, and below which it keeps its store.
const pnpmHome = "/home/dev/.local/share/pnpm"

// Environment returns the KEY=VALUE pairs that let package managers work in any
// image with a read-only root, for any uid whose HOME is /home/dev.
func Environment() []string {
	return []string{
		"CARGO_HOME=/home/dev/.cargo",
		"COREPACK_ENABLE_DOWNLOAD_PROMPT=0",
		"COREPACK_HOME=/home/dev/.cache/corepack",
		"GOPATH=/home/dev/go",
		"LANG=C.UTF-8",
		"NPM_CONFIG_PREFIX=/home/dev/.local",
		// pip then falls back on ~/.local. PIP_USER would break virtual environments.
		"PIP_BREAK_SYSTEM_PACKAGES=1",
		"PNPM_HOME=" + pnpmHome,
	}
}

// PackageSettings returns the files of a home that go with Environment. Left to itself, pnpm chooses a store by the
// folder that it runs in and by the kind of root, and then refuses packages that came from another store.
func PackageSettings() map[string][]byte {
	const store = pnpmHome + "/store\n"
	return map[string][]byte{
		".config/pnpm/rc": []byte("store-dir=" + store), ".config/pnpm/config.yaml": []byte("storeDir: " + store),
	}
}

// TmuxConf returns the settings of the session that attach joins.
func TmuxConf() []byte { return []byte(tmuxConf) }

// Bashrc returns a sandbox's ~/.bashrc.
func Bashrc() []byte { return []byte(bashrc) }

// Profile returns a sandbox's ~/.profile. Where FOUNDRY_PATH holds the
// container's PATH, a login shell gets it back after /etc/profile.
func Profile() []byte { return []byte(profile) }
