package agents

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestUnderRunHostPathsStayAndOwnFoldersMove(t *testing.T) {
	setup := setupWith(t, map[string]string{
		".claude/CLAUDE.md": "@~/notes.md @~/.claude/more.md", "notes.md": "outside", ".claude/more.md": "inside",
		".claude/line.sh": ". ~/.claude/hooks/lib.sh; . $HOME/lib.sh", ".claude/hooks/lib.sh": "true",
		".claude/settings.json": `{"statusLine": {"command": "sh ~/.claude/line.sh"},
			"hooks": {"Stop": [{"hooks": [{"command": "~/bin/fmt >>~/fmt.log"}]}]}}`,
		".claude.json": `{"mcpServers": {"near": {"command": "/opt/db/serve"},
			"shut": {"command": "~/.claude/mcp/a.js"}}}`,
		".claude/mcp/a.js": "",
	})
	setup.RunHome = "/kept"
	home, everything := render(t, setup)
	for name, want := range map[string]string{
		".claude/CLAUDE.md":     "@" + setup.HostHome + "/notes.md @/kept/.claude/more.md\n\n# You are confined",
		".claude/line.sh":       ". /kept/.claude/hooks/lib.sh; . $HOME/lib.sh",
		".claude/settings.json": "sh /kept/.claude/line.sh",
		".claude/.claude.json":  "/opt/db/serve",
	} {
		if got := string(home.Files[name].Content); !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", name, want, got)
		}
	}
	if !strings.Contains(everything, `~/bin/fmt \u003e\u003e/kept/fmt.log`) {
		t.Errorf("the hook has changed:\n%s", everything)
	}
	for _, unwanted := range []string{"/home/dev", "foundry-hook", "foundry-state", "workspace/**", "outside"} {
		if strings.Contains(everything, unwanted) {
			t.Errorf("the home has %q", unwanted)
		}
	}
	notes := home.Notes(setup)
	if len(notes) != 1 || !strings.Contains(notes[0], "~/.claude/mcp to filesystem.allow_read") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestMergeAppliesOnlyWhatTheHostChanged(t *testing.T) {
	for _, c := range []struct{ name, before, after, current, want string }{
		{"chosen inside", `{"a":1}`, `{"a":1}`, `{"a":2,"b":3}`, `{"a":2,"b":3}`},
		{"removed inside", `{"a":1,"b":1}`, `{"a":1,"b":1}`, `{"b":1}`, `{"b":1}`},
		{"changed on both sides", `{"a":1}`, `{"a":3}`, `{"a":2,"b":3}`, `{"a":3,"b":3}`},
		{"nested", `{"p":{"a":1}}`, `{"p":{"b":1}}`, `{"p":{"a":1,"c":1}}`, `{"p":{"b":1,"c":1}}`},
		{"a section goes", `{"p":{"a":1},"q":{"a":1}}`, `{}`, `{"p":{"a":1,"c":1},"q":{"a":1}}`, `{"p":{"c":1}}`},
		{"a key goes, a login stays", `{"key":1}`, ``, `{"key":1,"login":1}`, `{"login":1}`},
		{"nothing is left", `{"key":1}`, ``, `{"key":1}`, `null`},
		{"deleted", `{"a":1}`, `{"a":1}`, ``, `{"a":1}`},
		{"damaged", `{"a":1}`, `{"a":1}`, `{"a":`, `{"a":1}`},
		{"of another shape", `{}`, `{"p":{"a":1}}`, `{"p":[]}`, `{"p":{"a":1}}`},
	} {
		merged, err := Merge("file.json", []byte(c.before), []byte(c.after), []byte(c.current))
		var got, want document
		if merged != nil {
			err = errors.Join(err, json.Unmarshal(merged, &got))
		}
		if err = errors.Join(err, json.Unmarshal([]byte(c.want), &want)); err != nil {
			t.Fatalf("%s: %s, %v", c.name, merged, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}
