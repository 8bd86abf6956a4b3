package commands

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestEveryWayToAskForHelpGivesTheSamePage(t *testing.T) {
	for want, lines := range map[string][]string{
		"Usage: foundry COMMAND":       {"", "help", "-h", "--verbose --help"},
		"Usage: foundry preset delete": {"help preset delete", "preset rm a -h", "--help preset rm"},
		"Usage: foundry repeat":        {"help repeat", "repeat --preset absent --help", "repeat list --help=true"},
	} {
		_, first, _ := foundry(t, "", strings.Fields(lines[0])...)
		for _, line := range lines {
			code, got, stderr := foundry(t, "", strings.Fields(line)...)
			if code != 0 || got != first || !strings.Contains(got, want) {
				t.Errorf("%q: exited %d:\n%s%s", line, code, got, stderr)
			}
		}
	}
}

func TestEveryCommandHasAPageThatFitsAndExamplesThatParse(t *testing.T) {
	app := newTestApp()
	for _, command := range flatten(app.VisibleCommands()) {
		name := fullName(command)
		_, help, _ := foundry(t, "", append(strings.Fields(name), "--help")...)
		for line := range strings.Lines(help) {
			if len(line) > helpWidth+1 {
				t.Errorf("%s: this line is too long: %s", name, line)
			}
		}
		_, examples, _ := strings.Cut(command.Description, "Examples:\n")
		if !strings.Contains(examples, command.HelpName) || !strings.Contains(help, examples) {
			t.Errorf("%s has no example", name)
		}
		for example := range strings.Lines(examples) {
			if at := strings.LastIndex(example, "foundry "); at >= 0 {
				example = example[at:][:strings.IndexAny(example[at:], "#|>)\n")]
				named, _, rest := findCommand(app, strings.Fields(example)[1:])
				if named == nil {
					t.Errorf("%s names no command", example)
				} else if _, err := split(named, rest); err != nil {
					t.Errorf("%s: %v", example, err)
				}
			}
		}
	}
}

func TestTheHelpOfMCPNamesEveryTool(t *testing.T) {
	golden, err := os.ReadFile("../acceptance/golden/mcp-tools.json")
	check(t, err)
	var tools []struct{ Name string }
	check(t, json.Unmarshal(golden, &tools))
	for _, tool := range tools {
		if !strings.Contains(helpFile("mcp.md"), "`"+tool.Name+"`") {
			t.Errorf("it lacks the tool %q", tool.Name)
		}
	}
}

func TestTheHelpOfNewGroupsItsFlags(t *testing.T) {
	_, help, _ := foundry(t, "", "new", "--help")
	examples := map[string]string{"Network": "--allow HOST", "Limits": "--cpus", "Other flags": "--json"}
	for heading, flag := range examples {
		_, group, _ := strings.Cut(help, "\n"+heading+":\n")
		group, _, _ = strings.Cut(group, "\n\n")
		if !strings.Contains(group, flag) || strings.Contains(group, "--name") {
			t.Errorf("%s has:\n%s", heading, group)
		}
	}
}
