package templates

import _ "embed" // for the agents' files

var (
	//go:embed claude-permissions.json
	claudePermissions string
	//go:embed agent-note.md
	agentNote string
)

// ClaudePermissions returns the JSON of Claude Code's allow and deny lists.
func ClaudePermissions() []byte { return []byte(claudePermissions) }

// AgentNote returns what each agent is told of its sandbox.
func AgentNote() []byte { return []byte(agentNote) }
