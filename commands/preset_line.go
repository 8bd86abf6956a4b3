package commands

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"foundry/credentials"
	"foundry/internal/hostpath"
	"foundry/internal/preset"
	"foundry/state"
	"foundry/worktree"
)

func flagName(word string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	return name
}

// value returns the last value of a flag. A switch alone has the value "true".
func (l commandLine) value(name string) (value string, given bool) {
	for _, word := range slices.Backward(l.flags) {
		if flagName(word) == name {
			if _, value, ok := strings.Cut(word, "="); ok {
				return value, true
			}
			return "true", true
		}
	}
	return "", false
}

func (l commandLine) isOn(name string) bool {
	value, _ := l.value(name)
	on, err := strconv.ParseBool(value)
	return err == nil && on
}

func (l commandLine) isBare() bool { return len(l.args)+len(l.flags)+len(l.tail) == 0 }

// needsConsent lists the flags that a person has to type each time.
func needsConsent(name string) bool {
	return slices.Contains([]string{"trust", "allow-dangerous-mount", "no-isolate-credentials"}, name)
}

func forThisRunOnly(name string) bool {
	return needsConsent(name) || slices.Contains([]string{"name", "json", "verbose", "timings", "dry-run", "yes", "preset", "last", "save-as"}, name)
}

// overlay lays a typed command line over a stored one.
func (c *command) overlay(stored preset.Preset, typed commandLine) commandLine {
	line := commandLine{args: slices.Concat(typed.args, stored.Args[min(len(typed.args), len(stored.Args)):]), tail: typed.tail}
	// A bare "--" asks for no command.
	if typed.tail == nil {
		line.tail = stored.Command
	}
	line.flags = slices.DeleteFunc(slices.Clone(stored.Flags), func(word string) bool {
		return flagName(word) == "from" && len(typed.args) > 2 ||
			slices.ContainsFunc(typed.flags, func(other string) bool { return c.subject(other) == c.subject(word) })
	})
	line.flags = append(line.flags, typed.flags...)
	return line
}

// subject is what a flag sets. Of two flags with one subject, the typed one wins.
func (c *command) subject(word string) string {
	name := flagName(word)
	about := aboutFlag(c.flag(name))
	_, value, _ := strings.Cut(word, "=")
	switch {
	case !about.repeatable:
		return name
	case name == "mount":
		value = strings.TrimSuffix(strings.TrimSuffix(value, ":ro"), ":rw")
		value = value[strings.LastIndex(value, ":")+1:]
	case strings.Contains(about.value, "="):
		value, _, _ = strings.Cut(value, "=")
	}
	return name + "=" + value
}

// storable returns a command line that means the same in any folder, and holds no secret and no consent.
func (c *command) storable(ctx context.Context, line commandLine, getenv func(string) string) (kept preset.Preset, err error) {
	var base hostpath.Base
	if base.Dir, err = os.Getwd(); err != nil {
		return kept, err
	}
	if base.Home, err = state.UserHome(getenv); err != nil {
		return kept, err
	}
	known := credentials.Known(nil, getenv)
	flags := line.flags
	if kept.Args = slices.Clone(line.args); len(kept.Args) > 2 {
		kept.Args, flags = kept.Args[:2], append(slices.Clone(flags), "--from="+kept.Args[2])
	}
	if len(kept.Args) > 0 {
		source, err := worktree.ParseSource(ctx, kept.Args[0])
		if err != nil {
			return kept, err
		}
		if source.HasToken() {
			kept.Args[0], kept.Omitted = source.Location, append(kept.Omitted, "the token in the repository's URL")
		} else {
			kept.Args[0] = absoluteIfPresent(kept.Args[0], base)
		}
	}
	for _, word := range flags {
		name := flagName(word)
		_, value, _ := strings.Cut(word, "=")
		switch about := aboutFlag(c.flag(name)); {
		case needsConsent(name) && line.isOn(name):
			kept.Omitted = append(kept.Omitted, "--"+name)
		case forThisRunOnly(name):
		case name == "env" && known.InCommandLine(value):
			variable, _, _ := strings.Cut(value, "=")
			kept.Flags = append(kept.Flags, "--env="+variable)
			kept.Omitted = append(kept.Omitted, "the value of "+variable+" (it is taken from your environment)")
		case known.InCommandLine(value):
			kept.Omitted = append(kept.Omitted, "a --"+name+" that seems to hold a secret")
		case strings.HasPrefix(about.value, "SRC") && !strings.HasPrefix(value, "~:"):
			kept.Flags = append(kept.Flags, "--"+name+"="+base.Abs(value))
		case about.hostFile:
			kept.Flags = append(kept.Flags, "--"+name+"="+absoluteIfPresent(value, base))
		default:
			kept.Flags = append(kept.Flags, word)
		}
	}
	if known.InCommandLine(strings.Join(line.tail, " ")) {
		kept.Omitted = append(kept.Omitted, "the command (it seems to hold a secret)")
	} else {
		kept.Command = line.tail
	}
	kept.Flags = distinct(kept.Flags)
	return kept, nil
}

func absoluteIfPresent(name string, base hostpath.Base) string {
	if _, err := os.Stat(name); err != nil {
		return name
	}
	return strings.TrimSuffix(base.Abs(name), "/.")
}

func presetLine(p preset.Preset) string {
	return commandLine{args: p.Args, flags: p.Flags, tail: p.Command}.spell("foundry new")
}

// spell writes the line as it is typed into a shell.
func (l commandLine) spell(program string) string {
	words := []string{program}
	for _, arg := range l.args {
		words = append(words, shellWord(arg))
	}
	for _, flag := range l.flags {
		if name, value, ok := strings.Cut(flag, "="); ok {
			flag = name + "=" + shellWord(value)
		}
		words = append(words, flag)
	}
	if len(l.tail) > 0 {
		words = append(words, "--")
	}
	for _, word := range l.tail {
		words = append(words, shellWord(word))
	}
	return strings.Join(words, " ")
}

func shellWord(word string) string {
	if regexp.MustCompile(`^[\w@+:,./-][\w@+:,./=-]*$`).MatchString(word) {
		return word
	}
	quoted, err := syntax.Quote(word, syntax.LangBash)
	if err != nil {
		return strconv.Quote(word) // it holds a NUL, which no shell can pass on
	}
	return quoted
}
