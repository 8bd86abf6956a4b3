package agents

import (
	"bytes"

	"foundry/internal/safefs"
)

// OwnLogins names the programs that have stored a login in a sandbox's home.
// It is a hint for the user: a sandbox can keep a secret anywhere.
func OwnLogins(home string) []string {
	found := []string{}
	for _, store := range []struct{ program, path, mark string }{
		{"claude", ".claude/.credentials.json", `"accessToken"`},
		{"codex", ".codex/auth.json", `"access_token"`},
		{"gemini", ".gemini/oauth_creds.json", `"access_token"`},
		{"opencode", ".local/share/opencode/auth.json", `"type"`},
		{"gh", ".config/gh/hosts.yml", "oauth_token:"},
	} {
		content, err := safefs.Dir(home).ReadFile(store.path, maxFileSize)
		if err == nil && bytes.Contains(content, []byte(store.mark)) {
			found = append(found, store.program)
		}
	}
	return found
}
