package agents

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/credentials"
)

const (
	realKey     = "the-real-search-key"
	placeholder = "foundry-placeholder-ABCDEFGH234567ABCDEFGH2345"
)

// madeUpToken has the shape of a GitHub token.
func madeUpToken() string { return "ghp_" + strings.Repeat("a1B2", 9) }

func setupWith(t testing.TB, files map[string]string) Setup {
	home := t.TempDir()
	for name, content := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return Setup{
		HostHome: home, Getenv: func(string) string { return "" }, Folders: []string{"/workspace"},
		Grants: []credentials.Grant{{Config: credentials.Config{Env: "SEARCH_KEY"}, Placeholder: placeholder}},
		Secrets: credentials.Secrets{
			"SEARCH_KEY": credentials.NewSecret(realKey), "OTHER": credentials.NewSecret("not-granted-at-all"),
		},
	}
}

func render(t *testing.T, setup Setup) (home Home, everything string) {
	home, err := Render(setup)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range home.Files {
		everything += name + "\n" + string(file.Content) + "\n"
	}
	return home, everything
}

func TestSettingsComeAlongAndSecretsStay(t *testing.T) {
	setup := setupWith(t, map[string]string{
		".claude/CLAUDE.md":         "Prefer tabs.",
		".claude/.credentials.json": "STAYS",
		".claude/history.jsonl":     "STAYS",
		".claude/settings.json": "\ufeff{\r\n// mine\r\n" + `"model": "my-model", "env": {"A": "STAYS"}, ` +
			`"apiKeyHelper": "STAYS", "permissions": {"deny": ["Bash(mine)"]},}`,
		".claude/skills/search/SKILL.md":  "curl -H 'Key: " + realKey + "'",
		".claude/skills/search/.env":      "STAYS",
		".claude/skills/search/auth.json": "STAYS",
		".claude/commands/leak.md":        "STAYS " + madeUpToken(),
		".claude/commands/other.md":       "STAYS not-granted-at-all",
		".claude.json":                    `{"primaryApiKey": "STAYS", "theme": "my-theme"}`,
		".codex/auth.json":                "STAYS",
		".codex/config.toml": "" +
			"model = 'my-codex'\n[model_providers.x]\nexperimental_bearer_token = 'STAYS'\n[mcp_servers.docs]\n" +
			"command = 'my-server'\nstartup_timeout_sec = 20",
		".gemini/settings.json": `{"STAYS`,
		".config/opencode/opencode.jsonc": "" +
			`{"model": "my-opencode", "provider": {"x": {"options": {"apiKey": "STAYS"}}}}`,
		"dotfiles/linked/SKILL.md": "A linked skill.",
		"private":                  "STAYS",
	})
	for link, to := range map[string]string{
		".claude/skills/linked": "dotfiles/linked", "dotfiles/linked/deep": "private",
	} {
		if err := os.Symlink(filepath.Join(setup.HostHome, to), filepath.Join(setup.HostHome, link)); err != nil {
			t.Fatal(err)
		}
	}
	home, all := render(t, setup)
	for _, want := range []string{
		"Prefer tabs.\n\n# This is a foundry sandbox", "my-model", "my-theme", "my-codex", "my-opencode",
		"startup_timeout_sec = 20\n",
		"Bash(mine)", "Bash(gh pr merge:*)", "Key: " + placeholder, "A linked skill.",
	} {
		if !strings.Contains(all, want) {
			t.Errorf("the home lacks %q", want)
		}
	}
	skipped := strings.Join(home.Skipped, "\n")
	if strings.Contains(all+skipped, "STAYS") || strings.Contains(all, realKey) {
		t.Errorf("a secret came along:\n%s\n%s", all, skipped)
	}
	for _, name := range []string{"leak.md", "other.md", "auth.json", "linked/deep", ".gemini/settings.json"} {
		if !strings.Contains(skipped, name) {
			t.Errorf("%s is not named among:\n%s", name, skipped)
		}
	}
	setup.HostHome = ""
	if _, all := render(t, setup); strings.Contains(all, "my-") {
		t.Errorf("settings came along unasked:\n%s", all)
	}
}

func TestMCPServersComeWithPlaceholdersOrNotAtAll(t *testing.T) {
	for server, comes := range map[string]bool{
		`{"command": "npx", "args": ["-y", "@upstash/context7-mcp@latest"], "env": {"LOG_LEVEL": "debug"}}`: true,
		`{"command": "npx", "env": {"API_KEY": "` + realKey + `"}}`:                                         true,
		`{"command": "npx", "args": ["--api-key", "` + realKey + `", "--quiet"]}`:                           true,
		`{"url": "https://mcp.test/mcp?apiKey=` + realKey + `"}`:                                            true,
		`{"url": "https://mcp.test", "headers": {"Authorization": "Bearer ${SEARCH_KEY}"}}`:                 true,
		`{"url": "https://mcp.test", "headers": {"Authorization": "Bearer hunter"}}`:                        false,
		`{"url": "https://mcp.test/mcp?token=hunter"}`:                                                      false,
		`{"url": "https://mcp.test/s/0f3a9c1e77b24d60a1b2/mcp"}`:                                            false,
		`{"command": "npx", "env": {"DB_PASSWORD": "hunter"}}`:                                              false,
		`{"command": "npx", "env": {"DB_PASSWORD": 1234}}`:                                                  false,
		`{"command": "npx", "args": ["--token", "hunter"]}`:                                                 false,
		`{"command": "npx", "args": ["--password=hunter"]}`:                                                 false,
		`{"command": "npx", "args": ["--header", "X-Api-Key: hunter"]}`:                                     false,
		`{"command": "npx", "args": ["postgres://me:hunter@db/app"]}`:                                       false,
		`{"command": "/opt/homebrew/bin/server"}`:                                                           false,
		`{"command": ["docker", "run", "server"]}`:                                                          false,
	} {
		home, all := render(t, setupWith(t, map[string]string{
			".claude.json": `{"mcpServers": {"mine": ` + server + `}}`,
		}))
		came := strings.Contains(all, `"mine"`)
		if came != comes || came == (len(home.Skipped) == 1) || strings.Contains(all, realKey) {
			t.Errorf("%s: came along %v, skipped %q", server, came, home.Skipped)
		}
	}
}

func FuzzNoSettingsFileFailsOrLeaks(f *testing.F) {
	for _, seed := range []string{
		`null`, `[]`, `{"permissions": 1, "general": null, "mcpServers": {"a": null}}`,
		`{"model": {"` + realKey + `": ["` + realKey + `"]}}`,
		`{"mcpServers": {"` + realKey + `": {}}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		home, all := render(t, setupWith(t, map[string]string{
			".claude/settings.json": content, ".claude.json": content, ".gemini/settings.json": content,
			".codex/config.toml": content,
		}))
		if strings.Contains(all, realKey) || !json.Valid(home.Files[".claude/settings.json"].Content) {
			t.Errorf("got:\n%s", all)
		}
	})
}
