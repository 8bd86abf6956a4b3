package commands

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"foundry/internal/config"
	"foundry/internal/fault"
)

// A flag's names are given as "mount,v". In its usage, a word in backquotes names the value.

func toggle(dest *bool, names, usage string) cli.Flag {
	all := strings.Split(names, ",")
	return &cli.BoolFlag{Name: all[0], Aliases: all[1:], Usage: usage, Destination: dest, DisableDefaultText: true}
}

// valued is a flag whose value set takes.
func valued(names, usage string, set func(string) error) cli.Flag {
	all := strings.Split(names, ",")
	return &cli.GenericFlag{Name: all[0], Aliases: all[1:], Usage: usage, Value: &flagValue{set: set}}
}

// flagValue keeps set's error whole, with its hint. The flag package would
// flatten it, and quote the value, which may be a secret.
type flagValue struct {
	set func(string) error
	err error
}

func (v *flagValue) String() string { return "" }

func (v *flagValue) Set(value string) error {
	if v.err == nil {
		v.err = v.set(value)
	}
	return nil
}

// withoutAliases keeps the library from setting a value once more for each
// other name. split has spelled every flag by its long one.
func withoutAliases(flags []cli.Flag) []cli.Flag {
	flags = slices.Clone(flags)
	for i, flag := range flags {
		if generic, ok := flag.(*cli.GenericFlag); ok {
			flags[i] = &cli.GenericFlag{Name: generic.Name, Value: generic.Value}
		}
	}
	return flags
}

func (c *command) checkValues() error {
	for _, flag := range c.flags {
		if generic, ok := flag.(*cli.GenericFlag); ok {
			if value, ok := generic.Value.(*flagValue); ok && value.err != nil {
				if fault.HintOf(value.err) == "" {
					return c.misuse("--%s: %w", generic.Name, value.err)
				}
				return fault.New(fault.Usage, "--%s: %w", generic.Name, value.err)
			}
		}
	}
	return nil
}

// parsed is a flag whose value parse turns into a T.
func parsed[T any](dest *T, names, usage string, parse func(string) (T, error)) cli.Flag {
	return valued(names, usage, func(value string) (err error) {
		*dest, err = parse(value)
		return err
	})
}

// optional is parsed for a value whose zero is not the same as its absence.
func optional[T any](dest **T, names, usage string, parse func(string) (T, error)) cli.Flag {
	return parsed(dest, names, usage, func(value string) (*T, error) {
		result, err := parse(value)
		return &result, err
	})
}

// An empty value is most often a script's unset variable, and as a filter would match everything.
func notEmpty(value string) (string, error) {
	if value == "" {
		return "", fmt.Errorf("the value is empty")
	}
	return value, nil
}

func text(dest *string, names, usage string) cli.Flag { return parsed(dest, names, usage, notEmpty) }

func repeated(dest *[]string, names, usage string) cli.Flag {
	return valued(names, usage+" (repeatable)", func(value string) error {
		_, err := notEmpty(value)
		*dest = append(*dest, value)
		return err
	})
}

func parseDuration(value string) (time.Duration, error) {
	duration, err := config.ParseDuration(value)
	return time.Duration(duration), err
}

func parseNumber(value string) (float64, error) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number", value)
	}
	return number, nil
}

// commandLine is a command's arguments, sorted by kind.
type commandLine struct {
	flags, args, tail []string
	help              bool
}

// split lets flags stand before, between and after arguments, and spells each by its long name.
func (c *command) split(words []string) (line commandLine, err error) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		isFlag := strings.HasPrefix(word, "-") && word != "-"
		switch {
		case word == "--" && c.tail != nil:
			line.tail = words[i+1:]
			return line, nil
		case word == "--":
			line.args = append(line.args, words[i+1:]...)
			return line, nil
		case !isFlag && c.bareTail && len(line.args) == c.most:
			line.tail = words[i:]
			return line, nil
		case !isFlag:
			line.args = append(line.args, word)
			continue
		case word == "--help", word == "-h":
			return commandLine{help: true}, nil
		}
		spelled, value, hasValue := strings.Cut(word, "=")
		flag := c.flag(strings.TrimLeft(spelled, "-"))
		if flag == nil {
			if bundle := c.unbundle(word); bundle != nil {
				line.flags = append(line.flags, bundle...)
				continue
			}
			return line, c.unknownFlag(spelled)
		}
		_, isToggle := flag.(*cli.BoolFlag)
		if _, notBool := strconv.ParseBool(value); isToggle && hasValue && notBool != nil {
			return line, c.misuse("%s is a switch, and takes no value after = but true or false", spelled)
		}
		if !isToggle && !hasValue {
			if i++; i == len(words) || words[i] == "--" {
				return line, c.misuse("%s needs a value", spelled)
			}
			value, hasValue = words[i], true
		}
		if word = "--" + flag.Names()[0]; hasValue {
			word += "=" + value
		}
		line.flags = append(line.flags, word)
	}
	return line, nil
}

func (c *command) flag(name string) cli.Flag {
	if at := slices.IndexFunc(c.flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) }); at >= 0 {
		return c.flags[at]
	}
	return nil
}

// unbundle reads -fy as -f -y.
func (c *command) unbundle(word string) (flags []string) {
	for _, letter := range word[1:] {
		flag, ok := c.flag(string(letter)).(*cli.BoolFlag)
		if !ok {
			return nil
		}
		flags = append(flags, "--"+flag.Name)
	}
	return flags
}

func (c *command) unknownFlag(spelled string) error {
	var names []string
	for _, flag := range c.flags {
		names = append(names, flag.Names()[0])
	}
	if near := closest(strings.TrimLeft(spelled, "-"), names); near != "" {
		return fault.New(fault.Usage, "%s has no flag %s", c.path, spelled).Hint("did you mean --%s?", near)
	}
	return c.misuse("%s has no flag %s", c.path, spelled)
}

// closest returns the candidate that word is most likely a slip for, or "".
func closest(word string, candidates []string) string {
	best, nearest := "", 0.82
	for _, candidate := range candidates {
		if likeness := smetrics.JaroWinkler(word, candidate, 0.7, 4); likeness > nearest {
			best, nearest = candidate, likeness
		}
	}
	return best
}
