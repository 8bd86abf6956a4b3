package commands

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/fault"
)

// A flag's names are given as "mount,v". In its usage, the word in backquotes is what the help calls the value.

func toggle(dest *bool, names, usage string) *cli.BoolFlag {
	all := strings.Split(names, ",")
	return &cli.BoolFlag{Name: all[0], Aliases: all[1:], Usage: usage, Destination: dest}
}

func (e *Env) jsonFlag() cli.Flag { return toggle(&e.JSON, "json", "print JSON") }

// valueFlag is a flag that takes a value. It parses that in the flag's action, since the flag package
// would drop the hint from an error, and quote the value, which may be a secret.
type valueFlag struct {
	cli.GenericFlag
	set        func(value string) error
	candidates lister
	given      []string
}

func valued(names, usage string, set func(string) error) *valueFlag {
	all := strings.Split(names, ",")
	return &valueFlag{GenericFlag: cli.GenericFlag{Name: all[0], Aliases: all[1:], Usage: usage}, set: set}
}

// Apply registers the long name only, since split has replaced the others.
func (f *valueFlag) Apply(set *flag.FlagSet) error {
	set.Func(f.Name, f.Usage, func(value string) error {
		f.given = append(f.given, value)
		return nil
	})
	return nil
}

func (f *valueFlag) RunAction(c *cli.Context) error {
	for _, value := range f.given {
		if err := f.set(value); fault.HintOf(err) != "" {
			return fault.New(fault.Usage, "--%s: %w", f.Name, err)
		} else if err != nil {
			return usageError(c.Command, "--%s: %w", f.Name, err)
		}
	}
	return nil
}

// completes says what a shell offers as the flag's value.
func (f *valueFlag) completes(candidates lister) *valueFlag {
	f.candidates = candidates
	return f
}

// parsed is a flag whose value parse turns into a T.
func parsed[T any](dest *T, names, usage string, parse func(string) (T, error)) *valueFlag {
	return valued(names, usage, func(value string) (err error) {
		*dest, err = parse(value)
		return err
	})
}

// optional is like parsed, for a value whose zero is not the same as its absence.
func optional[T any](dest **T, names, usage string, parse func(string) (T, error)) *valueFlag {
	return parsed(dest, names, usage, func(value string) (*T, error) {
		result, err := parse(value)
		return &result, err
	})
}

func textFlag(dest *string, names, usage string) *valueFlag {
	return parsed(dest, names, usage, notEmpty)
}

func choice[T ~string](dest *T, names, usage string, valid ...T) *valueFlag {
	return parsed(dest, names, usage, parseOneOf(valid...)).completes(oneOf(valid...))
}

func repeated(dest *[]string, names, usage string) *valueFlag {
	return valued(names, usage+" (repeatable)", func(value string) error {
		_, err := notEmpty(value)
		*dest = append(*dest, value)
		return err
	})
}

// userCommandFlag carries the user's own command, the words after "--", through the library. It can't be typed.
type userCommandFlag struct {
	*valueFlag
	// afterArgs is the number of arguments after which the command may also begin without "--", or afterDashesOnly.
	afterArgs int
}

const (
	userCommandName = "user-command"
	afterDashesOnly = -1
)

func userCommand(dest *[]string, afterArgs int) cli.Flag {
	words := valued(userCommandName, "", func(word string) error {
		*dest = append(*dest, word)
		return nil
	})
	words.Hidden = true
	return &userCommandFlag{words, afterArgs}
}

func findUserCommand(command *cli.Command) *userCommandFlag {
	for _, flag := range command.Flags {
		if own, ok := flag.(*userCommandFlag); ok {
			return own
		}
	}
	return nil
}

func typedFlags(command *cli.Command) []cli.Flag {
	return slices.DeleteFunc(slices.Clone(command.Flags), func(flag cli.Flag) bool {
		return flag == cli.Flag(findUserCommand(command))
	})
}

// findFlag returns the flag with the given name, which may begin with dashes, or nil.
func findFlag(command *cli.Command, name string) cli.Flag {
	for _, flag := range typedFlags(command) {
		if slices.Contains(flag.Names(), strings.TrimLeft(name, "-")) {
			return flag
		}
	}
	return nil
}

// An empty value is most often a script's unset variable, and as a filter it would match everything.
func notEmpty(value string) (string, error) {
	if value == "" {
		return "", errors.New("the value is empty")
	}
	return value, nil
}

func parseOneOf[T ~string](valid ...T) func(string) (T, error) {
	return func(value string) (T, error) {
		if !slices.Contains(valid, T(value)) {
			return "", fmt.Errorf("%q is not one of %v", value, valid)
		}
		return T(value), nil
	}
}

func parseDuration(value string) (time.Duration, error) {
	duration, err := config.ParseDuration(value)
	return time.Duration(duration), err
}
