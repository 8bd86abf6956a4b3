package config

import (
	"slices"

	"foundry/internal/fault"
)

// MCP holds the settings of the MCP server.
type MCP struct {
	Tools ToolPolicies `yaml:"tools" scope:"user" enum:"allow,prompt,deny"`
}

// ToolPolicy says what happens when a client calls a tool.
type ToolPolicy string

// The policies of a tool.
const (
	ToolAllow  ToolPolicy = "allow"
	ToolPrompt ToolPolicy = "prompt"
	ToolDeny   ToolPolicy = "deny"
)

// ToolPolicies maps a tool's name to its policy.
type ToolPolicies map[string]ToolPolicy

var toolNames = []string{"create", "list", "exec", "read_file", "write_file", "diff", "checkpoint", "destroy"}

// Validate checks the names, so that a typo doesn't leave a tool allowed.
func (t ToolPolicies) Validate() error {
	for name := range t {
		if !slices.Contains(toolNames, name) {
			return fault.New(fault.Config, "%q is not a tool", name).Hint("%s", suggest(name, toolNames))
		}
	}
	return nil
}
