package sudo

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const usage = `usage: sudo [-bEHn] [-u USER] [-g GROUP] [-D FOLDER] [-i | -s] [NAME=VALUE...] [--] COMMAND...
This is foundry's sudo. It needs no password, and only pretends that the command is root's.`

// options are a command line.
type options struct {
	user, group, dir string
	env, command     []string

	login, shell, setHome, keepHome, background, list, help bool
	// onlyChecks marks a flag that is about the password, and so needs no command.
	onlyChecks bool
}

// longFlags has the letter of each.
var longFlags = map[string]byte{
	"askpass": 'A', "background": 'b', "bell": 'B', "chdir": 'D', "close-from": 'C', "command-timeout": 'T',
	"group": 'g', "help": 'h', "list": 'l', "login": 'i', "no-update": 'N', "non-interactive": 'n', "prompt": 'p',
	"preserve-env": 'E', "preserve-groups": 'P', "remove-timestamp": 'K', "reset-timestamp": 'k', "set-home": 'H',
	"shell": 's', "stdin": 'S', "user": 'u', "validate": 'v', "version": 'V',
}

func takesValue(letter byte) bool { return strings.IndexByte("CDTgpu", letter) >= 0 }

// set reports whether there is such a flag.
func (o *options) set(letter byte, value string) bool {
	values := map[byte]*string{'u': &o.user, 'g': &o.group, 'D': &o.dir}
	toggles := map[byte]*bool{
		'i': &o.login, 's': &o.shell, 'H': &o.setHome, 'E': &o.keepHome, 'b': &o.background, 'l': &o.list,
		'h': &o.help, 'V': &o.help, 'v': &o.onlyChecks, 'k': &o.onlyChecks, 'K': &o.onlyChecks,
	}
	switch {
	case values[letter] != nil:
		*values[letter] = value
	case toggles[letter] != nil:
		*toggles[letter] = true
	default:
		return strings.IndexByte("ABCNPSTnp", letter) >= 0
	}
	return true
}

// parseOptions is written by hand because variables may stand among the flags.
func parseOptions(args []string) (o options, err error) {
	for len(args) > 0 && err == nil {
		word := args[0]
		name, _, assigns := strings.Cut(word, "=")
		switch {
		case word == "--":
			o.command = args[1:]
			return o, o.check()
		case len(word) > 1 && word[0] == '-':
			args, err = o.readFlags(word, args[1:])
		case assigns && name != "" && !strings.Contains(name, "/"):
			o.env, args = append(o.env, word), args[1:]
		default:
			o.command, args = args, nil
		}
	}
	if err != nil {
		return o, err
	}
	return o, o.check()
}

// readFlags reads one word, and returns what is left of the words after it.
func (o *options) readFlags(word string, rest []string) ([]string, error) {
	letters := word[1:]
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, value, _ := strings.Cut(long, "=")
		if letters = string(longFlags[name]); takesValue(letters[0]) {
			letters += value
		}
	}
	for i, letter := range []byte(letters) {
		value := letters[i+1:]
		if takesValue(letter) && value == "" {
			if len(rest) == 0 {
				return nil, fmt.Errorf("%s needs a value", word)
			}
			value, rest = rest[0], rest[1:]
		}
		if !o.set(letter, value) {
			return nil, fmt.Errorf("there is no option %s\n%s", word, usage)
		}
		if takesValue(letter) {
			break
		}
	}
	return rest, nil
}

func (o options) check() error {
	if o.login && o.shell {
		return errors.New("give either -i or -s")
	}
	if len(o.command) == 0 && !o.login && !o.shell && !o.list && !o.help && !o.onlyChecks {
		return fmt.Errorf("give a command\n%s", usage)
	}
	return nil
}

// shellArgs are for -i and -s. As in the usual sudo, the shell expands the command's variables and nothing else.
func (o options) shellArgs(shell string) []string {
	args := []string{shell}
	if o.login {
		args = append(args, "-l")
	}
	if len(o.command) == 0 {
		return args
	}
	special, words := regexp.MustCompile("[\"\\\\`]"), slices.Clone(o.command)
	for i, word := range words {
		words[i] = `"` + special.ReplaceAllString(word, `\$0`) + `"`
	}
	return append(args, "-c", strings.Join(words, " "))
}
