package network

// GroupRegistries is the group of the package registries. Its hosts are not
// built in: they are whatever the package tools are configured with.
const GroupRegistries = "registries"

// groupNames lists the names that may follow "group:" in a rule.
func groupNames() []string {
	return []string{"agents", "claude", "codex", "gemini", "github", "opencode", GroupRegistries}
}

// groupMembers returns the rules of a built-in group.
func groupMembers(group string) []string {
	switch group {
	case "agents":
		return []string{"group:claude", "group:codex", "group:gemini", "group:opencode"}
	case "claude":
		return []string{"api.anthropic.com", "claude.ai", "claude.com", "platform.claude.com"}
	case "codex":
		return []string{"api.openai.com", "auth.openai.com", "chatgpt.com"}
	case "gemini":
		return []string{"generativelanguage.googleapis.com"}
	case "opencode":
		return []string{"models.dev", "opencode.ai", "models.opencode.ai"}
	case "github":
		return []string{
			"github.com", "api.github.com", "uploads.github.com", "codeload.github.com",
			"raw.githubusercontent.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com",
		}
	}
	return nil
}
