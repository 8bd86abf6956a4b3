package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
)

// command describes one command. Its run function never sees the CLI library.
type command struct {
	name    string
	aliases []string
	group   string // its heading in the help
	summary string
	usage   string // the arguments, as the help shows them
	details string
	// examples are whole command lines, each with an optional "  # comment".
	examples []string
	flags    []cli.Flag
	// json gives it the flag --json.
	json bool
	// least and most bound the number of arguments. A most of many is no bound.
	least, most int
	// tail, if not nil, receives the user's own command: all that follows "--".
	tail *[]string
	// bareTail lets the user's command also begin, without "--", after the last argument.
	bareTail bool
	// flagsOf names the command whose flags it shares, so that the help lists them once.
	flagsOf string
	// expand, if not nil, may rewrite the command line before its flags are parsed.
	expand   func(ctx context.Context, typed commandLine) (commandLine, error)
	run      func(ctx context.Context, args []string) error
	children []*command

	path string // "config get"; set by dispatch
}

const many = -1

// The help's headings.
const (
	groupWork   = "Work in a sandbox"
	groupReview = "Review and merge"
	groupClean  = "Stop and clean up"
	groupSetup  = "Set up"
)

func find(commands []*command, name string) *command {
	if at := slices.IndexFunc(commands, func(c *command) bool { return c.name == name || slices.Contains(c.aliases, name) }); at >= 0 {
		return commands[at]
	}
	return nil
}

func (c *command) misuse(format string, args ...any) error {
	return fault.New(fault.Usage, format, args...).Hint("usage: %s (see `foundry help %s`)", c.synopsis(), c.path)
}

func (c *command) synopsis() string { return strings.TrimSpace("foundry " + c.path + " " + c.usage) }

// dispatch finds the command that args name, and runs it.
func (e *Env) dispatch(ctx context.Context, commands []*command, args []string) error {
	switch {
	case len(args) > 0 && args[0] == completeArgument:
		return e.complete(commands, args[1:])
	case len(args) == 2 && args[0] == manualArgument:
		return e.printManual(commands, args[1])
	}
	own := args
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		own = args[:dashes]
	}
	// Until the flags are parsed, this decides how a misuse is reported.
	e.JSON = slices.Contains(own, "--json")
	// These two may also stand before the command.
	leading := slices.IndexFunc(args, func(word string) bool { return word != "--json" && word != "--verbose" })
	shared := slices.Clone(args[:max(leading, 0)])
	args = args[len(shared):]
	wantsHelp := len(args) == 0 || slices.Contains([]string{"help", "--help", "-h"}, args[0])
	if wantsHelp && len(args) <= 1 {
		e.printOverview(commands)
		return nil
	}
	if wantsHelp {
		args = append(args[1:], "--help")
	}
	name := args[0]
	if name == "--version" {
		name = "version"
	}
	chosen := find(commands, name)
	if chosen == nil {
		return unknownCommand(commands, name)
	}
	chosen.path, args = chosen.name, args[1:]
	if len(args) > 0 {
		if child := find(chosen.children, args[0]); child != nil {
			child.path = chosen.path + " " + child.name
			chosen, args = child, args[1:]
		}
	}
	return e.invoke(ctx, chosen, append(shared, args...))
}

func unknownCommand(commands []*command, name string) error {
	var names []string
	for _, c := range commands {
		names = append(append(names, c.name), c.aliases...)
	}
	failure := fault.New(fault.Usage, "%q is not a command", name)
	if near := closest(name, names); near != "" {
		return failure.Hint("did you mean `foundry %s`? `foundry help` lists them all", near)
	}
	return failure.Hint("`foundry help` lists the commands")
}

func (e *Env) addSharedFlags(c *command) {
	if c.json {
		c.flags = append(c.flags, toggle(&e.JSON, "json", "print JSON"))
	}
	c.flags = append(c.flags, verboseFlag())
}

func (e *Env) invoke(ctx context.Context, c *command, args []string) error {
	e.addSharedFlags(c)
	line, err := c.split(args)
	if err != nil {
		return err
	}
	if line.help {
		e.printHelp(c)
		return nil
	}
	if line.isOn("verbose") {
		e.logVerbosely(c)
	}
	if c.expand != nil {
		if line, err = c.expand(ctx, line); err != nil {
			return err
		}
	}
	e.JSON = e.JSON && c.json && slices.Contains(line.flags, "--json")
	app := &cli.App{
		Name: "foundry", Flags: withoutAliases(c.flags), HideHelp: true, HideVersion: true,
		Writer: e.stdout, ErrWriter: e.errOut, ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return c.misuse("%w", err) },
		Action: func(*cli.Context) error {
			if err := c.checkValues(); err != nil {
				return err
			}
			switch count := len(line.args); {
			case count < c.least:
				return c.misuse("%s needs more arguments", c.path)
			case c.most != many && count > c.most:
				return c.misuse("%s takes %s, and got %d", c.path, atMost(c.most), count)
			}
			if c.tail != nil {
				*c.tail = line.tail
			}
			return c.run(ctx, line.args)
		},
	}
	return app.RunContext(ctx, append([]string{"foundry"}, line.flags...))
}

func atMost(n int) string {
	if n == 0 {
		return "no arguments"
	}
	return fmt.Sprintf("at most %s", plural(n, "argument"))
}
