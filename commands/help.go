package commands

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

const helpWidth = 80

const purpose = "foundry gives each AI coding agent a disposable sandbox: a git worktree, a\nhardened container, and a gateway that holds the real credentials."

func (e *Env) printOverview(commands []*command) {
	e.printf("%s\n\n", purpose)
	e.printf("Usage: foundry COMMAND [ARGUMENTS] [FLAGS]\n")
	var groups []string
	for _, c := range commands {
		if !slices.Contains(groups, c.group) {
			groups = append(groups, c.group)
		}
	}
	for _, group := range groups {
		var rows [][2]string
		for _, c := range commands {
			if c.group == group {
				rows = append(rows, [2]string{c.name, c.summary})
			}
		}
		e.printf("\n%s:\n%s", group, columns(rows, 13))
	}
	e.printf("\nExamples:\n  foundry new owner/repo\n  foundry attach\n  foundry destroy-all --yes\n\n`foundry help COMMAND` says more. Every command takes --verbose.\n")
}

func (e *Env) printHelp(c *command) {
	e.printf("%s.\n\nUsage: %s\n", c.summary, c.synopsis())
	if len(c.aliases) > 0 {
		e.printf("Also called: %s\n", strings.Join(c.aliases, ", "))
	}
	for paragraph := range strings.SplitSeq(c.fullDetails(), "\n\n") {
		if paragraph != "" {
			e.printf("\n%s\n", strings.Join(wrap(paragraph, helpWidth), "\n"))
		}
	}
	var children, flags [][2]string
	for _, child := range c.children {
		children = append(children, [2]string{child.name + " " + child.usage, child.summary})
	}
	for _, flag := range c.listedFlags() {
		flags = append(flags, describeFlag(flag))
	}
	if len(children) > 0 {
		e.printf("\nCommands:\n%s", columns(children, 22))
	}
	if len(flags) > 0 {
		e.printf("\nFlags:\n%s", columns(flags, 26))
	}
	e.printf("\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))
}

func (c *command) fullDetails() string {
	if c.flagsOf == "" {
		return c.details
	}
	return c.details + " It takes the arguments and flags of `foundry " + c.flagsOf + "`."
}

// listedFlags are the flags that the help names for this very command.
func (c *command) listedFlags() []cli.Flag {
	if c.flagsOf != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.flags), func(flag cli.Flag) bool { return flag.Names()[0] == "verbose" })
}

// describeFlag returns a flag's spellings with its value's name, and what it does.
func describeFlag(flag cli.Flag) [2]string {
	names, usage := flag.Names(), ""
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		usage = documented.GetUsage()
	}
	spelling := "    --" + names[0]
	if len(names) > 1 && len(names[1]) == 1 {
		spelling = "-" + names[1] + ", --" + names[0]
	}
	if parts := strings.Split(usage, "`"); len(parts) == 3 {
		spelling, usage = spelling+" "+parts[1], strings.Join(parts, "")
	}
	return [2]string{spelling, usage}
}

// columns lays out terms and their descriptions. A term wider than width gets a line of its own.
func columns(rows [][2]string, width int) string {
	indent := strings.Repeat(" ", width+4)
	var out strings.Builder
	for _, row := range rows {
		term := "  " + row[0]
		if len(row[0]) > width {
			term += "\n" + indent
		} else {
			term += indent[len(term):]
		}
		out.WriteString(term + strings.Join(wrap(row[1], helpWidth-len(indent)), "\n"+indent) + "\n")
	}
	return out.String()
}

func wrap(paragraph string, width int) (lines []string) {
	for _, word := range strings.Fields(paragraph) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
