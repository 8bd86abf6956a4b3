package guest

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Invocation is a command line that holds a conversation with an agent.
type Invocation struct {
	Agent string
	// Headless says that it takes one prompt and exits, and Prompted that it is given one.
	Headless, Prompted bool

	// kept is the command line less its prompt. choice is the part that chose an earlier conversation.
	kept, choice []string
	// unclear is an unknown flag before a word that may be its value, or else the prompt.
	unclear string
}

// ParseInvocation returns false for any other program, and for an agent's other commands, such as `claude mcp list`.
func ParseInvocation(args []string) (Invocation, bool) {
	if len(args) == 0 {
		return Invocation{}, false
	}
	i := Invocation{Agent: path.Base(args[0]), kept: []string{args[0]}}
	s, known := syntaxes[i.Agent]
	if !known {
		return Invocation{}, false
	}
	// chosen says that the next word names a conversation.
	chosen := false
	for rest := args[1:]; len(rest) > 0; {
		word := rest[0]
		if word == "--" {
			i.Prompted = i.Prompted || len(rest) > 1
			break
		}
		if isFlag(word) {
			rest = i.takeFlag(s, rest)
			continue
		}
		switch rest = rest[1:]; {
		case !i.Headless && s.takesFolder && !listed(s.headless+" "+s.commands, word):
			i.kept = append(i.kept, word)
		case i.Prompted:
		case chosen && !slices.Contains(i.choice, "--last"):
			i.choice, chosen = append(i.choice, word), false
		case !i.Headless && listed(s.headless, word):
			i.kept, i.Headless = append(i.kept, word), true
		case listed(s.choosing, word):
			i.choice, chosen = append(i.choice, word), true
		case !i.Headless && listed(s.commands, word):
			return Invocation{}, false
		default:
			i.Prompted = true
		}
	}
	if slices.ContainsFunc(i.kept, func(word string) bool { return listed(s.commands, word) && isFlag(word) }) {
		return Invocation{}, false
	}
	return i, true
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// takeFlag sorts the flag that words begin with, and its values. It returns the other words.
func (i *Invocation) takeFlag(s syntax, words []string) (rest []string) {
	name, _, attached := strings.Cut(words[0], "=")
	if short := words[0][:2]; short != "--" && len(name) > 2 {
		if listed(s.switches, short) { // -pc stands for -p -c
			return slices.Concat([]string{short, "-" + words[0][2:]}, words[1:])
		}
		name, attached = short, true
	}
	free := 0
	for free+1 < len(words) && !isFlag(words[free+1]) {
		free++
	}
	values := 0
	switch {
	case attached, listed(s.switches, name):
	case listed(s.oneValue, name):
		values = min(1, len(words)-1)
	case listed(s.optionalValue, name):
		values = min(1, free)
	case listed(s.manyValues, name):
		values = free
	case free > 0:
		i.unclear = name
	}
	i.Headless = i.Headless || listed(s.headless, name)
	switch taken := words[:1+values]; {
	case listed(s.choosing, name):
		i.choice = append(i.choice, taken...)
	case listed(s.prompt, name):
		i.Prompted = true
	case !listed(s.withPrompt, name):
		i.kept = append(i.kept, taken...)
	}
	return words[1+values:]
}

// A sandbox names the conversation, so its id must not pass for a flag, a path or a subcommand.
var resumableID = regexp.MustCompile(`^[[:alnum:]][\w-]{7,127}$`)

// Resume returns the command line that goes on with a conversation: the same program and flags, and no prompt.
// A headless one reads its prompt from stdin. With no id, an interactive one starts where the first one did.
func (i Invocation) Resume(conversation string) ([]string, error) {
	switch {
	case i.unclear != "":
		const unknown = "foundry doesn't know whether %s takes a value, so it can't tell the prompt from the flags"
		return nil, fmt.Errorf(unknown, i.unclear)
	case conversation == "" && !i.Headless:
		return slices.Concat(i.kept, i.choice), nil
	case !resumableID.MatchString(conversation):
		return nil, fmt.Errorf("%s has reported no conversation to go on with", i.Agent)
	}
	s := syntaxes[i.Agent]
	args := slices.Concat(i.kept, []string{s.resume, conversation})
	if i.Headless && s.stdin != "" {
		args = append(args, s.stdin)
	}
	return args, nil
}
