package commands

import (
	"cmp"
	"embed"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// helpFiles holds a page of Markdown for each command, such as help/config-get.md, and the templates
// from which the library makes the help, the command reference and the man page.
//
//go:embed help
var helpFiles embed.FS

// helpFile returns "" for a hidden command, which has no page. A test checks that all others have one.
func helpFile(name string) string {
	text, err := helpFiles.ReadFile("help/" + name)
	if err != nil {
		return ""
	}
	return string(text)
}

// addHelp gives every command its page and the flag --help.
func addHelp(app *cli.App) {
	// The library takes these two as globals only.
	cli.FlagStringer = spellFlag
	cli.HelpPrinter = func(to io.Writer, template string, data any) {
		cli.HelpPrinterCustom(to, template, data, map[string]any{
			"wrapAt": func() int { return helpWidth },
			"plain":  strings.NewReplacer("`", "").Replace,
			"groups": groupFlags,
		})
	}
	app.Description, app.CustomAppHelpTemplate = helpFile("foundry.md"), helpFile("overview.tmpl")
	// The library's own help command would take the place of a sandbox that is named "help" or "h".
	app.HideHelp = true
	app.Setup()
	template := helpFile("command.tmpl")
	for _, command := range flatten(app.Commands) {
		for _, child := range command.Subcommands {
			child.HelpName = command.HelpName + " " + child.Name
		}
		command.UsageText = strings.TrimSpace(command.HelpName + " " + command.ArgsUsage)
		command.Description = helpFile(strings.ReplaceAll(fullName(command), " ", "-") + ".md")
		command.HideHelp, command.CustomHelpTemplate = true, template
		command.Flags = append(command.Flags,
			&cli.BoolFlag{Name: "help", Usage: "say what the command does", Hidden: true})
	}
}

const helpWidth = 80

// under gives flags a heading in their command's help.
func under(heading string, flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags {
		switch flag := flag.(type) {
		case *cli.BoolFlag:
			flag.Category = heading
		case *valueFlag:
			flag.Category = heading
		}
	}
	return flags
}

type flagGroup struct {
	Heading string
	Flags   []cli.Flag
}

// groupFlags keeps the order in which the flags are declared, where the library would sort them.
func groupFlags(flags []cli.Flag) (groups []flagGroup) {
	for _, flag := range flags {
		heading := cmp.Or(flag.(cli.CategorizableFlag).GetCategory(), "Flags")
		at := slices.IndexFunc(groups, func(group flagGroup) bool { return group.Heading == heading })
		if at < 0 {
			at, groups = len(groups), append(groups, flagGroup{Heading: heading})
		}
		groups[at].Flags = append(groups[at].Flags, flag)
	}
	if last := len(groups) - 1; last > 0 && groups[last].Heading == "Flags" {
		groups[last].Heading = "Other flags"
	}
	return groups
}

// spellFlag is how the help and the manual name a flag, such as "-v, --mount SRC:DEST".
func spellFlag(flag cli.Flag) string {
	names := flag.Names()
	spelling := "--" + names[0]
	if len(names) > 1 {
		spelling = "-" + names[1] + ", " + spelling
	}
	if parts := strings.Split(flagUsage(flag), "`"); len(parts) == 3 {
		spelling += " " + parts[1]
	}
	return spelling
}

func flagUsage(flag cli.Flag) string { return flag.(cli.DocGenerationFlag).GetUsage() }

// manualCommand is how `make docs` gets the command reference and the man page.
func manualCommand(env *Env) *cli.Command {
	return &cli.Command{Name: "__manual", ArgsUsage: "commands.md|foundry.1", Hidden: true,
		Action: func(c *cli.Context) error {
			render := map[string]func() (string, error){"commands.md": c.App.ToMarkdown, "foundry.1": c.App.ToMan}
			page := c.Args().First()
			if render[page] == nil {
				return usageError(c.Command, "there is no page %q", page)
			}
			cli.MarkdownDocTemplate = helpFile(page+".tmpl") + helpFile("manual.tmpl")
			text, err := render[page]()
			env.printer.Printf("%s", text)
			return err
		},
	}
}
