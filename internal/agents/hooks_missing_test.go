package agents

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"
)

// hookCommand returns the first SessionStart hook of a file.
func hookCommand(t *testing.T, content string) string {
	t.Helper()
	var file struct {
		Hooks struct {
			SessionStart []struct{ Hooks []struct{ Command string } }
		}
	}
	if err := json.Unmarshal([]byte(content), &file); err != nil || len(file.Hooks.SessionStart) == 0 {
		t.Fatalf("no hook in %q: %v", content, err)
	}
	return file.Hooks.SessionStart[0].Hooks[0].Command
}

func TestAHookThatLacksAProgramOnlyWarns(t *testing.T) {
	const own, extension = ".gemini/settings.json", ".gemini/extensions/e/hooks/hooks.json"
	for _, c := range []struct {
		file, line string
		want       int
	}{
		{own, "no-such-program", 1}, {extension, "no-such-program", 1}, {own, "eval no-such-program", 1},
		{own, "set -e; no-such-program | cat && false || exit 2", 1}, {own, `"it's missing" || exit 2`, 1},
		{own, "no-such-program || true", 0}, {own, "cat; exit 2 # refused", 2}, {extension, "exit 2", 2},
		{own, "f() { sh -c 'exit 2'; }; f", 2}, {own, "true ~/check.sh; exit 2", 2},
	} {
		_, file, _ := rendered(t, userWith(t, map[string]string{
			c.file: fmt.Sprintf(`{"hooks": {"SessionStart": [{"hooks": [{"command": %q}]}]}}`, c.line),
			".gemini/extensions/e/gemini-extension.json": "{}", "check.sh": "#!/no/such/program",
		}))
		for _, shell := range []string{"sh", "bash"} {
			cmd := exec.CommandContext(t.Context(), shell, "-c", hookCommand(t, file(c.file)))
			if err := cmd.Run(); cmd.ProcessState.ExitCode() != c.want {
				t.Errorf("%s: got %v, want the code %d", cmd, err, c.want)
			}
		}
	}
}
