package commands

import (
	"fmt"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"

	"foundry/internal/fault"
)

// manualArgument begins the call with which `make docs` gets a page.
const manualArgument = "__manual"

const conventions = "Flags work before and after arguments, and everything after `--` is your own command. " +
	"Every command takes `--help`, and `--verbose`, which logs each call to git and Docker on stderr. " +
	"A sandbox's NAME may be cut short as long as only one name begins so, except for `destroy`.\n\n" +
	"foundry exits with 0 when done, 1 on failure, 2 on wrong usage and 130 when interrupted. A command that differs says so."

// manual is the help of every command as Markdown. For a man page it has lists
// of definitions, where the reference has tables.
type manual struct {
	strings.Builder
	env *Env
	man bool
}

func (e *Env) printManual(commands []*command, page string) error {
	m := &manual{env: e, man: page == "foundry.1"}
	switch page {
	case "commands.md":
		m.paragraph("# Commands\n\n<!-- `make docs` writes this page from the help. -->\n\n%s", conventions)
		var rows [][2]string
		for _, c := range commands {
			rows = append(rows, [2]string{fmt.Sprintf("[%[1]s](#foundry-%[1]s)", c.name), c.summary})
		}
		m.terms("command", rows)
		m.commands("", commands)
		e.printf("%s\n", strings.TrimSpace(m.String()))
	case "foundry.1":
		m.paragraph("FOUNDRY 1 \"\" foundry \"User Commands\"\n===\n\n# NAME\n\nfoundry - disposable sandboxes for AI coding agents")
		m.paragraph("# SYNOPSIS\n\n**foundry** COMMAND [ARGUMENTS] [FLAGS]")
		m.paragraph("# DESCRIPTION\n\n%s\n\n%s\n\n# COMMANDS", strings.ReplaceAll(purpose, "\n", " "), conventions)
		m.commands("", commands)
		m.paragraph("# FILES")
		m.terms("", [][2]string{
			{"**$XDG_CONFIG_HOME/foundry/config.yaml**", "Your settings. `foundry config` shows those in force."},
			{"**$FOUNDRY_HOME**", "Sandboxes, worktrees, presets and the trash. By default `$XDG_DATA_HOME/foundry`."},
		})
		e.printf("%s", md2man.Render([]byte(m.String())))
	default:
		return fault.New(fault.Usage, "there is no page %q", page).Hint("the pages are commands.md and foundry.1")
	}
	return nil
}

func (m *manual) paragraph(format string, args ...any) { fmt.Fprintf(m, format+"\n\n", args...) }

func (m *manual) commands(parent string, commands []*command) {
	for _, c := range commands {
		c.path = strings.TrimSpace(parent + " " + c.name)
		m.env.addSharedFlags(c)
		level := "##"
		if parent != "" || m.man {
			level = "###"
		}
		m.paragraph("%s foundry %s\n\n%s.\n\n```\n%s\n```", level, c.path, plainMarkdown(c.summary), c.synopsis())
		if len(c.aliases) > 0 {
			m.paragraph("Also called `%s`.", strings.Join(c.aliases, "`, `"))
		}
		if details := c.fullDetails(); details != "" {
			m.paragraph("%s", plainMarkdown(details))
		}
		var rows [][2]string
		for _, flag := range c.listedFlags() {
			row := describeFlag(flag)
			rows = append(rows, [2]string{"`" + strings.TrimSpace(row[0]) + "`", row[1]})
		}
		m.terms("flag", rows)
		m.paragraph("Examples:\n\n```sh\n%s\n```", strings.Join(c.examples, "\n"))
		m.commands(c.path, c.children)
	}
}

func (m *manual) terms(heading string, rows [][2]string) {
	if len(rows) == 0 {
		return
	}
	if m.man {
		for _, row := range rows {
			m.paragraph("%s\n: %s", row[0], plainMarkdown(row[1]))
		}
		return
	}
	cell := strings.NewReplacer("|", `\|`).Replace
	table := "| " + heading + " | does |\n|---|---|"
	for _, row := range rows {
		table += "\n| " + cell(row[0]) + " | " + cell(plainMarkdown(row[1])) + " |"
	}
	m.paragraph("%s", table)
}

// plainMarkdown keeps the help's text from being read as markup, apart from its `code`.
func plainMarkdown(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`, "_", `\_`, "[", `\[`, "~", `\~`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
