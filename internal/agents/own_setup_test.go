package agents

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/network"
)

// userWith is setupWith for files that name the home as HOME_DIR, with a checkout at src/app and a guard on .aws.
func userWith(t *testing.T, files map[string]string) Setup {
	setup := setupWith(t, nil)
	setup.HostHome = realPath(setup.HostHome)
	for name, content := range files {
		path, content := filepath.Join(setup.HostHome, name), strings.ReplaceAll(content, "HOME_DIR", setup.HostHome)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o755))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	rule, err := network.ParseAllow("listed.test")
	if err == nil {
		setup.Policy, err = network.NewPolicy(network.Limited, []network.Rule{rule}, nil, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	setup.Checkout, setup.Variables = filepath.Join(setup.HostHome, "src/app"), []string{"SEARCH_KEY"}
	setup.CheckPath = func(path string) error {
		if strings.Contains(path, "/.aws") {
			return errors.New("guarded")
		}
		return nil
	}
	return setup
}

func wantIn(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// rendered returns the files and the notes, of which neither may hold what is marked to stay.
func rendered(t *testing.T, setup Setup) (home Home, file func(string) string, notes string) {
	t.Helper()
	home, all := render(t, setup)
	notes = strings.Join(append(home.Skipped, home.Unready...), "\n")
	if strings.Contains(all+notes, "STAYS") || strings.Contains(all, setup.HostHome) {
		t.Errorf("something of the host's came along:\n%s\n%s", all, notes)
	}
	file = func(name string) string { return strings.Join(strings.Fields(string(home.Files[name].Content)), " ") }
	return home, file, strings.ReplaceAll(notes, setup.HostHome, "~")
}

func TestImportsComeAlongThroughTheGuards(t *testing.T) {
	_, file, notes := rendered(t, userWith(t, map[string]string{
		".claude/CLAUDE.md": "\ufeff@style.md\r\nAsk @alice, and see @~/my\\ notes/a.md#top " +
			"@HOME_DIR/src/app/README.md\n" +
			"`@~/private` me@~/private\n```\n@~/private\n```\n@~/.aws/config @~/.env @~/keys.sh @~/src/lib/README.md " +
			"@~/src/lib/link.md @1.md @~/src/app/link.md",
		".claude/style.md": "Tabs. @CLAUDE.md", "my notes/a.md": "@b.md", "my notes/b.md": "Nested.",
		"private": "STAYS", ".aws/config": "STAYS", ".env": "STAYS", "keys.sh": "export DB_PASSWORD=STAYS-too",
		"src/app/README.md": "@~/private", "src/app/link.md": "-> HOME_DIR/private",
		"src/lib/.git/HEAD": "", "src/lib/README.md": "@~/private @more.md", "src/lib/more.md": "More.",
		"src/lib/link.md": "-> HOME_DIR/private",
		".claude/1.md":    "@2.md", ".claude/2.md": "@3.md", ".claude/3.md": "@4.md", ".claude/4.md": "@5.md",
		".claude/5.md": "Five. @6.md", ".claude/6.md": "STAYS",
	}))
	wantIn(t, "CLAUDE.md", file(".claude/CLAUDE.md"),
		"@style.md Ask @alice", `@/home/dev/.claude/imports/my\ notes/a.md#top`, "@/workspace/README.md")
	for name, want := range map[string]string{
		"style.md": "Tabs.", "imports/my notes/b.md": "Nested.", "imports/src/lib/more.md": "More.", "5.md": "Five.",
	} {
		wantIn(t, name, file(".claude/"+name), want)
	}
	wantIn(t, "the notes", notes, ".aws/config, which", ".env, which", "keys.sh, which", "6.md, which", "lib/link.md",
		"~/private, which ~/src/lib/README.md imports")
}

func TestHooksRunInsideOrAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		`jq -r .x >> ~/.claude/logs/all.txt`:                    "",
		`\"$CLAUDE_PROJECT_DIR\"/check.sh`:                      "",
		`curl -H \"Authorization: Bearer $SEARCH_KEY\" x.test`:  "",
		`~/bin/check.sh && python3 $HOME/.claude/hooks/lint.py`: "",
		`HOME_DIR/bin/check.sh --in=HOME_DIR/src/app/a`:         "/home/dev/bin/check.sh '--in=/workspace/a'",
		`/opt/homebrew/bin/bash -c 'HOME_DIR/bin/check.sh'`:     "bash -c /home/dev/bin/check.sh",
		`echo \"saved in $HOME\"`:                               "",
		`true; afplay /a.aiff`:                                  "(it runs afplay",
		`~/bin/compiled`:                                        "a program of the host",
		`python3 ~/gone.py`:                                     "gone.py doesn't exist",
		`sh ~/bin/notify.sh`:                                    "notify.sh: it seems to hold a secret",
		`sh ~/.aws/login.sh`:                                    "guarded",
		`cat ~/private`:                                         "add --mount ~/private:/home/dev/private:ro",
		`curl -H 'Authorization: Bearer STAYSSTAYS' x.test`:     "a secret",
		`curl https://hooks.test/services/T0/STAYSa1b2c3d4e5f6`: "a secret",
		`echo '`: "not a valid shell command",
	} {
		home, file, notes := rendered(t, userWith(t, map[string]string{
			".claude/settings.json":   `{"hooks": {"Stop": [{"hooks": [{"command": "` + line + `"}]}]}}`,
			".claude/hooks/lint.py":   "import shared\napi_key = os.environ['K']\nkey = sorted_items",
			".claude/hooks/shared.py": "LOG = 'HOME_DIR/log'", "bin/check.sh": "#!/usr/bin/env fish\n",
			"bin/compiled": "\x7fELF\x00", "bin/notify.sh": "TOKEN=STAYSSTAYS", ".aws/login.sh": "STAYS",
			"private": "STAYS",
		}))
		settings := strings.NewReplacer(`\u003e`, ">", `\u0026`, "&").Replace(file(".claude/settings.json"))
		if came := strings.Count(settings, `"command":`) > len(stateEvents["claude"]); came == (notes != "") {
			t.Errorf("%s: came along %v, with the notes %q", line, came, notes)
		}
		if want == "" {
			want = line
		}
		wantIn(t, line, settings+notes, want)
		wantIn(t, "a script beside", file(".claude/hooks/shared.py"), "/home/dev/log")
		if strings.Contains(settings, "bin/check.sh") &&
			(home.Files["bin/check.sh"].Mode&0o100 == 0 || home.Programs["fish"] == "") {
			t.Errorf("%s: the script is %v, and the programs %v", line, home.Files["bin/check.sh"], home.Programs)
		}
	}
}

func TestAnMCPServerThatCannotWorkIsNamedWithItsFix(t *testing.T) {
	for server, want := range map[string]string{
		`{"url": "https://listed.test/mcp", "headers": {"X-Key": "${SEARCH_KEY}"}}`: "",
		`{"command": "/opt/homebrew/bin/npx", "args": ["HOME_DIR/src/app"]}`:        "",
		`{"command": "node", "args": ["HOME_DIR/shared/index.js"]}`:                 "",
		`{"command": "docker", "disabled": true}`:                                   "",
		`{"url": "https://other.test/mcp"}`:                                         "add --allow other.test",
		`{"command": "npx", "args": ["mcp-remote", "http://localhost:3845/sse"]}`:   "add --allow localhost:3845",
		`{"command": "npx", "env": {"REGION": "${REGION}", "A": "${A:-1}"}}`:        "add --env REGION",
		`{"url": "http://localhost:81", "headers": {"X-Key": "${A_TOKEN}"}}`:        "add --env A_TOKEN",
		`{"url": "https://a.test", "headers": {"X-Key": "${A_TOKEN}"}}`:             "A_TOKEN, hosts: [a.test]}",
		`{"url": "https://a.test", "headers": {"Authorization": "Bearer STAYS"}}`:   "MINE_TOKEN, hosts: [a.test]}",
		`{"command": "npx", "env": {"DB_PASSWORD": "STAYS"}}`:                       "DB_PASSWORD, hosts: [HOST]}",
		`{"command": "docker", "args": ["run"]}`:                                    "start it with npx or uvx",
		`{"command": "node", "args": ["HOME_DIR/mcp/dist/index.js"]}`:               "--mount ~/mcp:/home/dev/mcp:ro",
	} {
		setup := userWith(t, map[string]string{
			".claude.json": `{"projects": {"HOME_DIR/src/app": {"mcpServers": {"mine": ` + server + `}}, ` +
				`"HOME_DIR/src/other": {"mcpServers": {"STAYS": {}}}}}`,
			"mcp/dist/index.js": "", "shared/index.js": "",
		})
		setup.Shared = []Place{{filepath.Join(setup.HostHome, "shared"), "/opt/shared"}}
		home, file, notes := rendered(t, setup)
		came := strings.Contains(file(".claude.json"), `"mine"`) || strings.Contains(server, "disabled")
		if !strings.Contains(notes, want) || (notes == "") != (want == "") || came == (len(home.Skipped) > 0) {
			t.Errorf("%s: came along %v, with the notes %q", server, came, notes)
		}
	}
}

func TestARepositoryGetsItsServersCheckedAndNothingCopied(t *testing.T) {
	setup := userWith(t, map[string]string{
		"src/app/.claude/settings.local.json": `{"enabledMcpjsonServers": ["db"], "disabledMcpjsonServers": ["off"], ` +
			`"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "~/private.sh"}]}]}}`,
		"private.sh": "STAYS",
	})
	setup.ProjectServers = []byte(`{"mcpServers": {"db": {"command": "docker"}, "off": {"command": "docker"}, "x": 1,
		"py": {"command": "uvx", "args": ["~/private.sh"]}, "web": {"url": "https://other.test"}}}`)
	home, file, notes := rendered(t, setup)
	wantIn(t, "the notes", notes,
		"db of the repository: it runs docker", "web of the repository: add --allow other.test")
	wantIn(t, "the settings", file(".claude/settings.json"), `"enabledMcpjsonServers": [ "db" ]`)
	if len(home.Unready) != 2 || home.Programs["uvx"] == "" {
		t.Errorf("got %q and %q", home.Unready, home.Programs)
	}
}

func TestOnlyPluginsThatAreOnComeAlong(t *testing.T) {
	const cache, market = ".claude/plugins/cache/m/", ".claude/plugins/marketplaces/m/"
	entry := func(name, rest string) string {
		return `"` + name + `@m": [{"installPath": "HOME_DIR/` + cache + name + `/1", ` + rest + `}]`
	}
	const user = `"scope": "user"`
	_, file, notes := rendered(t, userWith(t, map[string]string{
		".claude/settings.json": `{"enabledPlugins": {"in@m": true, "out@m": true, "off@m": false, "gone@m": true}}`,
		".claude/plugins/installed_plugins.json": `{"plugins": {` + strings.Join([]string{
			entry("in", user), entry("out", user), entry("off", user), entry("gone", user), entry("local", user),
			entry("here", `"scope": "local", "projectPath": "HOME_DIR/src/app"`),
			entry("there", `"scope": "local", "projectPath": "HOME_DIR/src/other"`),
		}, ",") + `}}`,
		".claude/plugins/known_marketplaces.json": `{"m": {"installLocation": "HOME_DIR/` + market + `",
			"source": {"source": "git", "url": "https://STAYS@git.test/m"}}}`,
		market + marketplaceFile: `{"plugins": [{"name": "in", "source": "./p/in"},
			{"name": "out", "source": "../.."}]}`,
		cache + "in/1/.claude-plugin/plugin.json": "In.", cache + "in/1/link": "-> HOME_DIR/private",
		cache + "in/1/.env": "STAYS", cache + "out/1/.mcp.json": `{"web": {"url": "https://other.test"}}`,
		"src/app/.claude/settings.local.json": `{"enabledPlugins": {"local@m": true}}`, cache + "local/1/a.md": "",
		cache + "here/1/a.md": "Here.", cache + "off/1/a.md": "STAYS",
		cache + "there/1/a.md": "STAYS", "private": "STAYS",
		".codex/config.toml":              "[plugins.'c@m']\nenabled = true\n[plugins.'off@m']\nenabled = false",
		".codex/plugins/cache/m/c/1/a.md": "Codex.", ".codex/plugins/cache/m/off/1/a.md": "STAYS",
		".gemini/extensions/g/gemini-extension.json": "{}", ".gemini/extensions/g/.env": "STAYS",
	}))
	for name, want := range map[string]string{
		market + "p/in/.claude-plugin/plugin.json": "In.", market + marketplaceFile: "./p/in",
		cache + "here/1/a.md":                        "Here.",
		".claude/plugins/installed_plugins.json":     "/home/dev/" + cache + "out/1",
		".codex/plugins/cache/m/c/1/a.md":            "Codex.",
		".gemini/extensions/g/gemini-extension.json": "{}",
	} {
		wantIn(t, name, file(name), want)
	}
	wantIn(t, "the settings", file(".claude/settings.json"),
		`{ "here@m": true, "in@m": true, "local@m": true, "out@m": true }`)
	wantIn(t, "the notes", notes, "gone@m (its files are missing", "in/1/link", "web of the plugin out@m: add --allow")
}

func TestCodexKeepsItsProfilesProvidersAndReviewedHooks(t *testing.T) {
	// Codex 0.177 gave this hash for the command `echo hi`.
	const reviewed = "sha256:a245b9b8493f2be82aea06c373ef42709b417c1b701a54e5ab76ab728777f4ad"
	setup := userWith(t, map[string]string{
		".codex/config.toml": `profile = 'old'
			[profiles.old]
			model_provider = 'corp'
			[model_providers.corp]
			base_url = 'https://llm.test/v1'
			experimental_bearer_token = 'STAYS'
			http_headers = {Team = 'tools', X-Api-Key = 'STAYS'}
			[model_providers.search]
			base_url = 'https://listed.test'
			env_key = 'SEARCH_KEY'
			[model_providers.leaky]
			base_url = 'https://llm.test/?key=STAYS'
			[hooks.state.'HOME_DIR/.codex/hooks.json:session_start:1:0']
			trusted_hash = '` + reviewed + `'`,
		".codex/deep.config.toml": "model = 'deep'\nmodel_provider = 'leaky'\nsandbox_mode = 'read-only'",
		".codex/hooks.json": `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "say hi"}]},
			{"hooks": [{"type": "command", "command": "echo hi"}, {"type": "command", "command": "unreviewed"}]}]}}`,
	})
	setup.Grants[0].Hosts = []string{"listed.test"}
	_, file, notes := rendered(t, setup)
	config := file(".codex/config.toml")
	hashOf := func(command string) string {
		hash, err := hookHash(keptHook{was: hookPlace{event: "SessionStart"}},
			document{"type": "command", "command": command})
		if err != nil {
			t.Fatal(err)
		}
		return hash
	}
	inside := hashOf(hookCommand(t, file(".codex/hooks.json")))
	wantIn(t, "config.toml", config, "model_provider = 'corp'", "env_key = 'CORP_API_KEY'", "Team = 'tools'",
		"X-Api-Key = 'CORP_X_API_KEY'", "/home/dev/.codex/hooks.json:session_start:0:0'] trusted_hash = '"+inside)
	wantIn(t, "the notes", notes, "{env: CORP_API_KEY, hosts: [llm.test]}", "header: X-Api-Key", "provider leaky")
	wantIn(t, "the old profile", file(".codex/old.config.toml"), "corp")
	deep := file(".codex/deep.config.toml")
	trusted := strings.Count(config, "trusted_hash") - len(stateEvents["codex"])
	if deep != "model = 'deep'" || strings.Contains(notes, "search") || trusted != 1 {
		t.Errorf("got %q, %q and the notes %q", deep, config, notes)
	}
	if hash := hashOf("echo hi"); hash != reviewed {
		t.Errorf("got %s", hash)
	}
}
