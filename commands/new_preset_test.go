package commands

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/shell"

	"foundry/internal/preset"
)

func typedNew(t *testing.T, typed string) preset.Line {
	t.Helper()
	words, err := shell.Fields(typed, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	line, err := split(newTestApp().Command("new"), words)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestTypedWordsOverrideStoredOnes(t *testing.T) {
	stored := typedNew(t, "/repo topic --from=main --dirty --allow=a.test --env=A=1 --mount=/x:/data:ro -- claude")
	const kept = "/repo topic --from=main --dirty --allow=a.test"
	for _, test := range []struct{ typed, want string }{
		{"", kept + " --env=A=1 --mount=/x:/data:ro -- claude"},
		{"--allow b.test -e A=2 --", kept + " --mount=/x:/data:ro --allow=b.test --env=A=2"},
		{"-v /y:/data -v /z:/z --", kept + " --env=A=1 --mount=/y:/data --mount=/z:/z"},
		{"/repo b v1 -- codex", "/repo b v1 --dirty --allow=a.test --env=A=1 --mount=/x:/data:ro -- codex"},
		{
			"/other --dirty=false --",
			"/other topic --from=main --allow=a.test --env=A=1 --mount=/x:/data:ro --dirty=false",
		},
	} {
		if got := stored.Overlay(typedNew(t, test.typed)).String(); got != "foundry new "+test.want {
			t.Errorf("typed %q:\n got %s\nwant foundry new %s", test.typed, got, test.want)
		}
	}
}

// internal/preset names the flags that repeat. This fails if a new one is missing there.
func TestAPresetAddsToJustTheFlagsThatRepeat(t *testing.T) {
	for _, flag := range newTestApp().Command("new").VisibleFlags() {
		name := "--" + flag.Names()[0]
		line := preset.Line{Flags: []string{name + "=a"}}.Overlay(preset.Line{Flags: []string{name + "=b"}})
		if repeats := strings.HasSuffix(flagUsage(flag), "(repeatable)"); repeats != (len(line.Flags) == 2) {
			t.Errorf("%s gives %q", name, line.Flags)
		}
	}
}

func TestWhatIsStored(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if err := os.WriteFile("both", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const key = "sk-ant-real-0123456789abcdef"
	t.Setenv("ANTHROPIC_API_KEY", key)
	t.Setenv("HOME", "/home/user")
	for _, test := range []struct {
		typed, want string
		omitted     int
	}{
		{"o/r b main --name x --json --verbose --save-as p -d", "o/r b --detach --from=main", 0},
		{"-v data:/data:ro -v '~/d:/d'", "--mount=" + dir + "/data:/data:ro --mount=/home/user/d:/d", 0},
		{"-c ./notes", "--copy=" + dir + "/notes", 0},
		{"--trust --allow-dangerous-mount --dirty", "--dirty", 2},
		{"--trust=false --no-isolate-credentials", "", 1},
		{"--compose-extra both --pip-requirements both", "--compose-extra=" + dir + "/both --pip-requirements=both", 0},
		{"https://me:hunter2@example.test/o/r", "https://example.test/o/r", 1},
		{"-e X=" + key + " -e DB=postgres://u:hunter2@db/x -e MY_TOKEN=hunter2", "--env=X --env=DB --env=MY_TOKEN", 3},
		{"-e MODE=dev -e AUTHOR=me", "--env=MODE=dev --env=AUTHOR=me", 0},
		{"-e MONKEY=1 -e MY_TOKEN -e MONKEY=1", "--env=MONKEY=1 --env=MY_TOKEN", 0},
		{"--label k=" + key + " -- tool --api-key=hunter2", "", 2},
		{"-- tool --api-key hunter2", "", 1},
		{"-- tool --max-tokens 5 fix the token bug", "-- tool --max-tokens 5 fix the token bug", 0},
		{`-- claude -p "it's done"`, `-- claude -p "it's done"`, 0},
	} {
		line := typedNew(t, test.typed)
		kept, err := preset.From(t.Context(), line, os.Getenv)
		if err != nil {
			t.Fatal(err)
		}
		got, want := kept.String(), strings.TrimSpace("foundry new "+test.want)
		if got != want || len(kept.Omitted) != test.omitted {
			t.Errorf("typed %s:\n got %s, less %q\nwant %s, less %d", test.typed, got, kept.Omitted, want, test.omitted)
		}
	}
}

func TestAShellReadsASpelledLineBack(t *testing.T) {
	line := preset.Line{
		Args:    []string{"/my repo", "~"},
		Flags:   []string{"--env=A=$HOME;'x'", "--label=*"},
		Command: []string{"sh", "", "a\nb", "A=b", "if"},
	}
	if diff := cmp.Diff(line, typedNew(t, strings.TrimPrefix(line.String(), "foundry new"))); diff != "" {
		t.Error(diff)
	}
}
