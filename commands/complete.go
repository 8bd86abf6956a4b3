package commands

import (
	"context"
	"embed"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/terminal"
)

// A lister returns what a shell may offer for an argument, or for a flag's value.
type lister func() ([]string, error)

// fileNames asks the shell to offer files by itself.
const fileNames = ":files"

func files() ([]string, error) { return []string{fileNames}, nil }

func oneOf[T ~string](values ...T) lister {
	return func() (words []string, _ error) {
		for _, value := range values {
			words = append(words, string(value))
		}
		return words, nil
	}
}

// completeCommand answers the completion scripts. Installed scripts outlive a release, so the call and its
// answer must not change: the words up to the cursor, and in return a line for each candidate, with a tab
// before its description, or the one line ":files".
func completeCommand(env *Env) *cli.Command {
	return &cli.Command{Name: "__complete", Hidden: true, SkipFlagParsing: true, Action: func(c *cli.Context) error {
		before, current := c.Args().Slice(), ""
		if last := len(before) - 1; last >= 0 {
			before, current = before[:last], before[last]
		}
		return complete(c, completer{env, current}, before)
	}}
}

func complete(c *cli.Context, offer completer, before []string) error {
	command, _, rest := findCommand(c.App, before)
	if command == nil && len(rest) == 0 {
		offer.commands(c.App.VisibleCommands())
	}
	if command == nil || slices.Contains(rest, "--") {
		return nil
	}
	if last := len(rest) - 1; last >= 0 && strings.HasPrefix(rest[last], "-") {
		if flag, ok := findFlag(command, rest[last]).(*valueFlag); ok {
			offer.values(flag.candidates, "", nil)
			return nil
		}
	}
	switch name, _, hasValue := strings.Cut(offer.current, "="); {
	case strings.HasPrefix(name, "-") && hasValue:
		if flag, ok := findFlag(command, name).(*valueFlag); ok {
			offer.values(flag.candidates, name+"=", nil)
		}
	case strings.HasPrefix(name, "-"):
		for _, flag := range typedFlags(command) {
			offer.word("--"+flag.Names()[0], strings.ReplaceAll(flagUsage(flag), "`", ""))
		}
	case len(rest) == 0 && len(command.Subcommands) > 0:
		offer.commands(command.Subcommands)
	case command.BashComplete != nil:
		line, err := split(command, rest)
		if err != nil || line.Command != nil {
			return err
		}
		// The library calls the command's BashComplete, with the word at the cursor as the last argument.
		c.App.EnableBashCompletion = true
		ask := []string{offer.current, "--" + cli.BashCompletionFlag.Names()[0]}
		return c.App.RunContext(c.Context, slices.Concat(strings.Fields(command.HelpName), line.Args, ask))
	}
	return nil
}

// completeFirst offers candidates for a command's first argument.
func (e *Env) completeFirst(candidates lister) cli.BashCompleteFunc {
	return func(c *cli.Context) {
		if c.NArg() == 1 {
			e.completeEach(candidates)(c)
		}
	}
}

// completeEach offers candidates for every argument, but none twice.
func (e *Env) completeEach(candidates lister) cli.BashCompleteFunc {
	return func(c *cli.Context) {
		args, last := c.Args().Slice(), c.NArg()-1
		completer{e, args[last]}.values(candidates, "", args[:last])
	}
}

// completer prints the candidates that begin with the word at the cursor.
type completer struct {
	env     *Env
	current string
}

func (c completer) word(word, description string) {
	if strings.HasPrefix(word, c.current) {
		c.env.printer.Printf("%s\n", strings.TrimSuffix(terminal.Escape(word)+"\t"+terminal.Escape(description), "\t"))
	}
}

func (c completer) commands(commands []*cli.Command) {
	for _, command := range commands {
		c.word(command.Name, command.Usage)
	}
}

func (c completer) values(candidates lister, prefix string, taken []string) {
	if candidates == nil {
		return
	}
	values, err := candidates()
	// BashComplete can't return an error, so stdout keeps it for the exit code.
	c.env.printer.Fail(err)
	for _, value := range values {
		if value == fileNames {
			c.env.printer.Printf("%s\n", fileNames)
		} else if !slices.Contains(taken, value) {
			c.word(prefix+value, "")
		}
	}
}

//go:embed completions/*
var completionScripts embed.FS

func completionCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "completion", ArgsUsage: "bash|zsh|fish", Usage: "Print the completion script for a shell",
		BashComplete: env.completeFirst(oneOf("bash", "zsh", "fish")),
		Action:       env.action(1, 1, runCompletion),
	}
}

func runCompletion(_ context.Context, env *Env, args []string) error {
	name, known := map[string]string{"bash": "foundry.bash", "zsh": "_foundry", "fish": "foundry.fish"}[args[0]]
	if !known {
		return misusef("there is no completion for the shell %q", args[0])
	}
	script, err := completionScripts.ReadFile("completions/" + name)
	env.printer.Printf("%s", script)
	return err
}
