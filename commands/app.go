package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
)

// allCommands lists the commands in the order of the help.
func allCommands(env *Env) []*cli.Command {
	group := func(heading string, constructors ...func(*Env) *cli.Command) (commands []*cli.Command) {
		for _, construct := range constructors {
			command := construct(env)
			command.Category = heading
			commands = append(commands, command)
		}
		return commands
	}
	return slices.Concat(
		group("Work in a sandbox", newCommand, repeatCommand, attachCommand, peekCommand, sendCommand, openCommand,
			pathCommand, execCommand, jobsCommand, cpCommand, rebuildCommand, mcpCommand, runCommand, listCommand,
			uiCommand, statusCommand, pushCommand),
		group("Review and merge", diffCommand, logCommand, updateCommand, mergeCommand, checkpointCommand,
			rewindCommand, forkCommand, logsCommand, waitCommand, compareCommand),
		group("Stop and clean up", startCommand, stopCommand, destroyCommand, destroyAllCommand, restoreCommand,
			pruneCommand, quarantineCommand),
		group("Network and credentials", allowCommand, denyCommand, approvalsCommand, auditCommand, portsCommand,
			loginCommand, refreshCredentialsCommand),
		group("Set up", doctorCommand, initCommand, buildCommand, configCommand, policyCommand, trustCommand,
			presetCommand, sshConfigCommand, completionCommand, versionCommand),
		group("", completeCommand, manualCommand, sshProxyCommand),
	)
}

func newApp(env *Env, commands []*cli.Command) *cli.App {
	app := &cli.App{
		Name:     "foundry",
		Commands: commands,
		Writer:   env.printer,
		// The library would print the error and exit. Both are left to Main.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	addHelp(app)
	for _, command := range flatten(commands) {
		command.Flags = append(command.Flags, verboseFlag(env))
	}
	return app
}

// flatten lists commands, each followed by its subcommands.
func flatten(commands []*cli.Command) (all []*cli.Command) {
	for _, command := range commands {
		all = slices.Concat(all, []*cli.Command{command}, flatten(command.Subcommands))
	}
	return all
}

// fullName is what the user types after "foundry", such as "config get".
func fullName(command *cli.Command) string { return strings.TrimPrefix(command.HelpName, "foundry ") }

// runApp puts the typed words in the order that the library needs, and has it run the command.
func runApp(ctx context.Context, env *Env, app *cli.App, words []string) error {
	// Until the flags are parsed, this decides how a usage error is reported.
	if at := slices.Index(words, "--json"); at >= 0 {
		env.JSON = !slices.Contains(words[:at], "--")
	}
	command, shared, rest := findCommand(app, words)
	switch {
	case command == nil && len(rest) > 0:
		return unknownCommand(app, rest[0])
	case command == nil:
		return app.RunContext(ctx, []string{app.Name})
	case command.SkipFlagParsing:
		return app.RunContext(ctx, slices.Concat([]string{app.Name, command.Name}, shared, rest))
	}
	line, err := split(command, slices.Concat(shared, rest))
	if err == nil && findFlag(command, "preset") != nil {
		line, err = applyPreset(ctx, env, command, line)
	}
	if err != nil {
		return err
	}
	// The library would run a subcommand even after "--".
	if len(line.Args) > 0 && command.Command(line.Args[0]) != nil {
		return usageError(command, "%s must come right after %s", line.Args[0], fullName(command))
	}
	env.JSON, env.commandLine = false, line
	return app.RunContext(ctx, flagsFirst(command, line))
}

// many stands for any number of arguments.
const many = -1

// runFunc does a command's work. It never sees the CLI library.
type runFunc func(ctx context.Context, env *Env, args []string) error

// action calls run if the command has between least and most arguments.
func (e *Env) action(least, most int, run runFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		switch name := fullName(c.Command); {
		case c.NArg() < least:
			return usageError(c.Command, "%s needs more arguments", name)
		case most == 0 && c.NArg() > 0:
			return usageError(c.Command, "%s takes no arguments, and got %d", name, c.NArg())
		case most != many && c.NArg() > most:
			return usageError(c.Command, "%s takes at most %s, and got %d", name, plural(most, "argument"), c.NArg())
		}
		err := run(c.Context, e, c.Args().Slice())
		if wrong, ok := errors.AsType[misuse](err); ok {
			return usageError(c.Command, "%w", wrong.error)
		}
		return err
	}
}

// misuse is how a run function refuses its arguments. action adds the command's usage as the hint.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

func usageError(command *cli.Command, format string, args ...any) error {
	return fault.New(fault.Usage, format, args...).
		Hint("usage: %s (see `foundry help %s`)", command.UsageText, fullName(command))
}
