package commands

import (
	"os"
	"strings"
	"testing"

	"foundry/internal/preset"
	"foundry/state"
)

func TestCompletion(t *testing.T) {
	home := state.Home(t.TempDir())
	for _, name := range []string{"fix-auth", "fix-docs", "other"} {
		check(t, os.MkdirAll(home.Path("sandboxes", name), 0o700))
	}
	_, err := preset.Store{Home: home}.Save("big", preset.Preset{})
	check(t, err)
	// The last word is the one at the cursor, and is empty after a space.
	for typed, want := range map[string]string{
		"dest":                        "destroy destroy-all",
		"__":                          "",
		"help --json sto":             "stop",
		"nothing ":                    "",
		"preset ":                     "list show delete",
		"preset rm ":                  "big",
		"stop f":                      "fix-auth fix-docs",
		"stop fix-auth --grace 1s ":   "fix-docs other",
		"status o":                    "other",
		"status other ":               "",
		"stop --grace ":               "",
		"stop --":                     "--all --grace --json --help --verbose",
		"exec other --u":              "",
		"exec other git ":             "",
		"exec other -- ":              "",
		"exec other --approval on-":   "on-failure on-request",
		"new ":                        ":files",
		"new . ":                      "",
		"new -v sr":                   ":files",
		"new --copy=sr":               ":files",
		"new --network=":              "--network=limited --network=host-only --network=none",
		"new --dirty=":                "",
		"repeat --preset b":           "big",
		"config get trash.ke":         "trash.keep",
		"config set trash.keep trash": "",
		"policy check o":              "other",
		"completion ":                 "bash zsh fish",
	} {
		code, stdout, stderr := foundry(t, home, strings.Split("__complete "+typed, " ")...)
		var words []string
		for line := range strings.Lines(stdout) {
			word, _, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			words = append(words, word)
		}
		if got := strings.Join(words, " "); code != 0 || got != want {
			t.Errorf("%q: got %q, want %q; exited %d %s", typed, got, want, code, stderr)
		}
	}
	const described = "--image\tuse IMAGE, which must have sh and git\n"
	if _, got, _ := foundry(t, home, "__complete", "new", "--ima"); got != described {
		t.Errorf("a flag with its description: %q", got)
	}
	if code, got, _ := foundry(t, "", "__complete", "stop", ""); code != exitFailed || got != "" {
		t.Errorf("with no home: exited %d, and printed %q", code, got)
	}
}
