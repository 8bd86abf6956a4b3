package network

import (
	"maps"
	"slices"
)

// GroupRegistries is the group of the package registries. Its hosts are not
// built in: they are whatever the package tools are configured with.
const GroupRegistries = "registries"

// groups has the rules that each name after "group:" stands for.
var groups = map[string][]string{
	GroupRegistries: nil,

	"agents":   {"group:claude", "group:codex", "group:gemini", "group:opencode"},
	"claude":   {"api.anthropic.com", "claude.ai", "claude.com", "platform.claude.com"},
	"codex":    {"api.openai.com", "auth.openai.com", "chatgpt.com"},
	"gemini":   {"generativelanguage.googleapis.com"},
	"opencode": {"models.dev", "opencode.ai", "models.opencode.ai"},
	"github": {
		"github.com", "api.github.com", "uploads.github.com", "codeload.github.com",
		"raw.githubusercontent.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com",
	},
}

func groupNames() []string { return slices.Sorted(maps.Keys(groups)) }
