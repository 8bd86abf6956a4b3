package preset

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"foundry/credentials"
	"foundry/internal/cmdrule"
	"foundry/internal/hostpath"
	"foundry/state"
	"foundry/worktree"
)

func flagName(word string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	return name
}

// Line is the words after `foundry new`, sorted by kind.
type Line struct {
	// Args are REPO, BRANCH and FROM, as far as they were given.
	Args []string `json:"args"`
	// Flags are each spelled --name or --name=value.
	Flags []string `json:"flags"`
	// Command is the user's own, after "--". It is empty, and not nil, if "--" came last.
	Command []string `json:"command"`
}

// Value returns the last value of a flag. A switch alone has the value "true".
func (l Line) Value(name string) (value string, given bool) {
	for _, word := range slices.Backward(l.Flags) {
		if flagName(word) == name {
			if _, value, ok := strings.Cut(word, "="); ok {
				return value, true
			}
			return "true", true
		}
	}
	return "", false
}

// IsOn reports whether a switch is given, and not turned off again.
func (l Line) IsOn(name string) bool {
	value, _ := l.Value(name)
	on, err := strconv.ParseBool(value)
	return err == nil && on
}

// IsEmpty reports whether there are no words at all.
func (l Line) IsEmpty() bool { return len(l.Args)+len(l.Flags)+len(l.Command) == 0 }

// needsConsent lists the flags that a person has to type each time.
func needsConsent(name string) bool {
	return slices.Contains([]string{"trust", "allow-dangerous-mount", "no-isolate-credentials"}, name)
}

func forThisRunOnly(name string) bool {
	others := []string{"name", "json", "verbose", "help", "timings", "dry-run", "yes", "preset", "last", "save-as"}
	return needsConsent(name) || slices.Contains(others, name)
}

// Reusable leaves out the flags that a preset must not supply, in case its file was edited.
func Reusable(flags []string) []string {
	return slices.DeleteFunc(slices.Clone(flags), func(word string) bool { return forThisRunOnly(flagName(word)) })
}

// Overlay returns the line with what was typed in place of what it had.
func (l Line) Overlay(typed Line) Line {
	l.Args = slices.Concat(typed.Args, l.Args[min(len(typed.Args), len(l.Args)):])
	// A bare "--" asks for no command.
	if typed.Command != nil {
		l.Command = typed.Command
	}
	l.Flags = slices.DeleteFunc(slices.Clone(l.Flags), func(word string) bool {
		return flagName(word) == "from" && len(typed.Args) > 2 ||
			slices.ContainsFunc(typed.Flags, func(other string) bool { return setting(other) == setting(word) })
	})
	l.Flags = append(l.Flags, typed.Flags...)
	return l
}

// setting names what a flag sets. Of two flags that set the same thing, the typed one wins.
func setting(word string) string {
	name := flagName(word)
	_, value, _ := strings.Cut(word, "=")
	switch name {
	case "allow", "port", "copy", "env-file", "compose-extra", "compose-profile":
		return word
	case "env", "label":
		key, _, _ := strings.Cut(value, "=")
		return name + "=" + key
	case "mount":
		value = strings.TrimSuffix(strings.TrimSuffix(value, ":ro"), ":rw")
		return name + "=" + value[strings.LastIndex(value, ":")+1:]
	}
	return name
}

// From returns a command line that means the same in any folder, and holds no secret and no consent.
func From(ctx context.Context, line Line, getenv func(string) string) (kept Preset, err error) {
	var base hostpath.Base
	if base.Dir, err = os.Getwd(); err != nil {
		return kept, err
	}
	if base.Home, err = state.UserHome(getenv); err != nil {
		return kept, err
	}
	known := credentials.Known(nil, getenv)
	flags := line.Flags
	if kept.Args = slices.Clone(line.Args); len(kept.Args) > 2 {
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
		switch {
		case needsConsent(name) && line.IsOn(name):
			kept.Omitted = append(kept.Omitted, "--"+name)
		case forThisRunOnly(name):
		case name == "env" && known.InCommandLine(value):
			variable, _, _ := strings.Cut(value, "=")
			kept.Flags = append(kept.Flags, "--env="+variable)
			kept.Omitted = append(kept.Omitted, "the value of "+variable+" (it is taken from your environment)")
		case known.InCommandLine(value):
			kept.Omitted = append(kept.Omitted, "a --"+name+" that seems to hold a secret")
		case (name == "mount" || name == "copy") && !strings.HasPrefix(value, "~:"):
			kept.Flags = append(kept.Flags, "--"+name+"="+base.Abs(value))
		case name == "compose-extra", name == "env-file":
			kept.Flags = append(kept.Flags, "--"+name+"="+absoluteIfPresent(value, base))
		default:
			kept.Flags = append(kept.Flags, word)
		}
	}
	if known.InCommandLine(strings.Join(line.Command, " ")) {
		kept.Omitted = append(kept.Omitted, "the command (it seems to hold a secret)")
	} else {
		kept.Command = line.Command
	}
	seen := map[string]bool{}
	kept.Flags = slices.DeleteFunc(kept.Flags, func(word string) (again bool) {
		again, seen[word] = seen[word], true
		return again
	})
	return kept, nil
}

func absoluteIfPresent(name string, base hostpath.Base) string {
	if _, err := os.Stat(name); err != nil {
		return name
	}
	return strings.TrimSuffix(base.Abs(name), "/.")
}

// String writes the line as it is typed into a shell.
func (l Line) String() string {
	words := []string{"foundry", "new"}
	for _, arg := range l.Args {
		words = append(words, shellWord(arg))
	}
	for _, flag := range l.Flags {
		if name, value, ok := strings.Cut(flag, "="); ok {
			flag = name + "=" + shellWord(value)
		}
		words = append(words, flag)
	}
	if len(l.Command) > 0 {
		words = append(words, "--")
	}
	for _, word := range l.Command {
		words = append(words, shellWord(word))
	}
	return strings.Join(words, " ")
}

func shellWord(word string) string {
	if regexp.MustCompile(`^[\w@+:,./-][\w@+:,./=-]*$`).MatchString(word) {
		return word
	}
	return cmdrule.Quote([]string{word})
}
