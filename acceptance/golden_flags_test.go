//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A commandEntry is a paragraph of golden/flags.txt: a command and its aliases, and then a line for each flag.
type commandEntry struct {
	aliases []string
	flags   [][]string // each flag's names, the long one first
}

var flagName = regexp.MustCompile(`(?:^|\s)(--?[a-zA-Z][a-z-]*)`)

// The list is checked by having foundry parse each flag, so the layout of the help is free to change. The help and the
// completion only add what the list lacks.
func TestGoldenFlags(t *testing.T) {
	w := newBareWorld(t)
	listed := readFlagList(t)
	var got strings.Builder
	for _, command := range w.commandsBelow("") {
		help := w.help(command, "--help")
		w.equal("the help of "+command+" -h", w.help(command, "-h"), help)
		got.WriteString(command)
		for _, alias := range listed[command].aliases {
			if w.help(alias, "--help") == help {
				got.WriteString(", " + alias)
			}
		}
		flags := slices.Concat(listed[command].flags, flagsInHelp(help))
		for line := range strings.Lines(w.complete(command, "--")) {
			name := strings.Fields(line)[0]
			if name != "--help" && !slices.Contains(slices.Concat(flags...), name) {
				flags = append(flags, []string{name})
			}
		}
		slices.SortFunc(flags, slices.Compare)
		for _, names := range slices.CompactFunc(flags, slices.Equal) {
			got.WriteString("\n\t" + w.describeFlag(command, names))
		}
		got.WriteString("\n\n")
	}
	w.wantGolden("flags.txt", strings.TrimSuffix(got.String(), "\n"))
}

func readFlagList(t *testing.T) map[string]commandEntry {
	text, err := os.ReadFile("golden/flags.txt")
	check(t, err)
	entries := map[string]commandEntry{}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		lines := strings.Split(paragraph, "\n")
		names := strings.Split(lines[0], ", ")
		entry := commandEntry{aliases: names[1:]}
		for _, line := range lines[1:] {
			entry.flags = append(entry.flags, flagNames(line))
		}
		entries[names[0]] = entry
	}
	return entries
}

// commandsBelow asks the completion for commands, which unlike other candidates have a description.
func (w *world) commandsBelow(parent string) (commands []string) {
	for line := range strings.Lines(w.complete(parent, "")) {
		if name, _, isCommand := strings.Cut(line, "\t"); isCommand && name != "help" {
			command := strings.TrimSpace(parent + " " + name)
			commands = append(append(commands, command), w.commandsBelow(command)...)
		}
	}
	slices.Sort(commands)
	return commands
}

func (w *world) complete(command, begun string) string {
	return w.foundry(append(strings.Fields("__complete "+command), begun)...)
}

func (w *world) help(command, flag string) string {
	return w.foundry(append(strings.Fields(command), flag)...)
}

// flagsInHelp reads the lines that are indented, begin with a flag, and have a gap before their description.
func flagsInHelp(help string) (flags [][]string) {
	for _, row := range regexp.MustCompile(`(?m)^[ \t]+(-\S+(?: \S+)*)(?: {2,}|\t)\S`).FindAllStringSubmatch(help, -1) {
		if names := flagNames(row[1]); len(names) > 0 && names[0] != "--help" {
			flags = append(flags, names)
		}
	}
	return flags
}

func flagNames(text string) (names []string) {
	for _, match := range flagName.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// describeFlag runs nothing: it follows each name with two flags that don't exist, and sees which foundry refuses.
// A flag that takes a value swallows the first.
func (w *world) describeFlag(command string, names []string) string {
	var described []string
	for _, name := range names {
		r := w.try(append(strings.Fields(command), name, "--qqq1", "--qqq2")...)
		switch {
		case r.code != 0 && strings.Contains(r.stderr, "qqq2"):
			described = append(described, name+" VALUE")
		case r.code != 0 && strings.Contains(r.stderr, "qqq1"):
			described = append(described, name)
		default:
			described = append(described, fmt.Sprintf("%s IS NOT ACCEPTED: %q", name, r.stderr))
		}
	}
	return strings.Join(described, ", ")
}
