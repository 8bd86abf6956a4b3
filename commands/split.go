package commands

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"foundry/internal/fault"
	"foundry/internal/preset"
)

// findCommand returns the command that words begin with, or nil, and the words after its name.
// shared are the flags that may also stand before a name. The word "help" counts as --help there.
func findCommand(app *cli.App, words []string) (command *cli.Command, shared, rest []string) {
	find := app.Command
	for i, word := range words {
		switch {
		case word == "--json" || word == "--verbose":
			shared = append(shared, word)
		case command == nil && slices.Contains([]string{"help", "--help", "-h"}, word):
			shared = slices.Insert(shared, 0, "--help")
		case find(word) == nil:
			return command, shared, words[i:]
		default:
			command = find(word)
			find = command.Command
		}
	}
	return command, shared, nil
}

// split sorts a command's words into flags, arguments and the user's own command, and spells each flag by its
// long name. The library stops at the first argument, and foundry takes flags after arguments too.
func split(command *cli.Command, words []string) (line preset.Line, err error) {
	own := findUserCommand(command)
	for len(words) > 0 {
		word := words[0]
		switch name, _, _ := strings.Cut(word, "="); {
		case word == "--" && own != nil:
			line.Command = words[1:]
			return line, nil
		case word == "--":
			line.Args = append(line.Args, words[1:]...)
			return line, nil
		case name == "--help" || name == "-help" || name == "-h":
			// The library would take an argument as the name of a subcommand to explain.
			return preset.Line{Flags: []string{"--help"}}, nil
		case strings.HasPrefix(word, "-") && word != "-" && !isListItem(word):
			var flags []string
			if flags, words, err = takeFlag(command, word, words[1:]); err != nil {
				return line, err
			}
			line.Flags = append(line.Flags, flags...)
		case own != nil && len(line.Args) == own.afterArgs:
			line.Command = words
			return line, nil
		default:
			line.Args, words = append(line.Args, word), words[1:]
		}
	}
	return line, nil
}

// isListItem reports a text such as "- some text", which is no attempt at a flag. "--network none" in one word is.
func isListItem(word string) bool { return strings.HasPrefix(word, "- ") }

// takeFlag spells word as --name or --name=value. It takes the value from the next words if word has none.
func takeFlag(command *cli.Command, word string, next []string) (flags, rest []string, err error) {
	typed, value, hasValue := strings.Cut(word, "=")
	switch flag := findFlag(command, typed).(type) {
	case *cli.BoolFlag:
		if _, err := strconv.ParseBool(value); hasValue && err != nil {
			return nil, nil, usageError(command, "%s is a switch, and takes no value after = but true or false", typed)
		}
		return []string{"--" + flag.Name + word[len(typed):]}, next, nil
	case *valueFlag:
		if !hasValue {
			if len(next) == 0 || next[0] == "--" {
				return nil, nil, usageError(command, "%s needs a value", typed)
			}
			value, next = next[0], next[1:]
		}
		return []string{"--" + flag.Name + "=" + value}, next, nil
	}
	// -fy stands for -f -y.
	for _, letter := range word[1:] {
		flag, ok := findFlag(command, string(letter)).(*cli.BoolFlag)
		if !ok {
			return nil, nil, unknownFlag(command, typed)
		}
		flags = append(flags, "--"+flag.Name)
	}
	return flags, next, nil
}

// flagsFirst is the command line as the library parses it.
func flagsFirst(command *cli.Command, line preset.Line) []string {
	words := append(strings.Fields(command.HelpName), line.Flags...)
	for _, word := range line.Command {
		words = append(words, "--"+userCommandName+"="+word)
	}
	return append(append(words, "--"), line.Args...)
}

func unknownCommand(app *cli.App, typed string) error {
	var names []string
	for _, command := range app.VisibleCommands() {
		names = append(names, command.Names()...)
	}
	failure := fault.New(fault.Usage, "%q is not a command", typed)
	if near := closest(typed, names); near != "" {
		return failure.Hint("did you mean `foundry %s`? `foundry help` lists them all", near)
	}
	return failure.Hint("`foundry help` lists the commands")
}

func unknownFlag(command *cli.Command, typed string) error {
	const message = "%s has no flag %s"
	var names []string
	for _, flag := range typedFlags(command) {
		names = append(names, flag.Names()[0])
	}
	if near := closest(strings.TrimLeft(typed, "-"), names); near != "" {
		return fault.New(fault.Usage, message, fullName(command), typed).Hint("did you mean --%s?", near)
	}
	return usageError(command, message, fullName(command), typed)
}

// closest returns the candidate that word is most likely a typo of, or "". The library's own
// suggestions have no threshold, and would name a command for any word at all.
func closest(word string, candidates []string) string {
	best, nearest := "", 0.82
	for _, candidate := range candidates {
		if likeness := smetrics.JaroWinkler(word, candidate, 0.7, 4); likeness > nearest {
			best, nearest = candidate, likeness
		}
	}
	return best
}
