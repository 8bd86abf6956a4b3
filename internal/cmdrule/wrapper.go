package cmdrule

import (
	"slices"
	"strings"
)

// inside is what a program would run in its turn.
type inside struct {
	commands    [][]word
	script      string
	unjudged    string
	transparent bool
}

// wrapper describes a program that runs the command after its own options.
type wrapper struct {
	// toggles and valued list its options, with spaces between.
	toggles, valued string
	operands        int
	// acts says that it does more than run the command.
	acts bool
}

var wrappers = map[string]wrapper{
	"builtin": {},
	"busybox": {},
	"doas":    {toggles: "-E -H -n -S", valued: "-u -g --user --group", acts: true},
	"env":     {toggles: "- -i -0 --ignore-environment", valued: "-u -C --unset --chdir", acts: true},
	"exec":    {toggles: "-c -l", valued: "-a"},
	"nice":    {valued: "-n --adjustment"},
	"nohup":   {acts: true},
	"setsid":  {toggles: "-c -f -w --fork --wait"},
	"stdbuf":  {valued: "-i -o -e"},
	"sudo":    {toggles: "-E -H -n -S", valued: "-u -g --user --group", acts: true},
	"time":    {toggles: "-p -v", valued: "-f"},
	"timeout": {toggles: "-v --foreground --preserve-status", valued: "-k -s --kill-after --signal", operands: 1},
}

func lookInside(program string, args []word) inside {
	if known, ok := wrappers[program]; ok {
		return known.unwrap(args)
	}
	switch program {
	case "sh", "bash", "dash", "ash", "ksh", "zsh":
		return insideShell(args)
	case "eval":
		return joined(args)
	case "trap":
		if len(args) > 0 && args[0].text == "--" {
			args = args[1:]
		}
		return joined(args[:min(1, len(args))])
	case "source", ".", "alias", "fish", "csh", "tcsh", "su", "watch", "flock", "script", "parallel":
		return inside{unjudged: program + " runs commands that foundry can't see"}
	case "find":
		return insideFind(args)
	case "command":
		if len(args) > 0 && (args[0].text == "-v" || args[0].text == "-V") {
			return inside{}
		}
		return wrapper{toggles: "-p"}.unwrap(args)
	case "xargs":
		found := wrapper{toggles: "-0 -r -t -x --null --no-run-if-empty", valued: "-a -d -n -L -P -s"}.unwrap(args)
		for i, command := range found.commands {
			found.commands[i] = append(slices.Clip(command), word{text: "..."})
		}
		return found
	}
	return inside{}
}

func (w wrapper) unwrap(args []word) inside {
	toggles, valued := strings.Fields(w.toggles), strings.Fields(w.valued)
	for operands := w.operands; len(args) > 0; args = args[1:] {
		text := args[0].text
		name, _, assigns := strings.Cut(text, "=")
		switch {
		case !args[0].known:
			return inside{unjudged: "only the shell will know the program"}
		case text == "--", slices.Contains(toggles, text):
		case slices.Contains(valued, text) && len(args) > 1 && args[1].known:
			args = args[1:]
		case assigns && slices.Contains(valued, name), len(text) > 2 && slices.Contains(valued, text[:2]):
		case strings.HasPrefix(text, "-"):
			return inside{unjudged: "foundry doesn't know where the command starts after these options"}
		case assigns && w.acts:
		case operands > 0:
			operands--
		default:
			return inside{commands: [][]word{args}, transparent: !w.acts}
		}
	}
	return inside{}
}

func insideShell(args []word) inside {
	hasString := false
	for ; len(args) > 0 && args[0].known; args = args[1:] {
		text := args[0].text
		isOption := len(text) > 1 && (text[0] == '-' || text[0] == '+')
		if !isOption && hasString {
			return inside{script: text, transparent: true}
		}
		if slices.Contains([]string{"--", "--login", "--noprofile", "--norc", "--posix"}, text) {
			continue
		}
		if !isOption || text[1] == '-' {
			break
		}
		hasString = hasString || strings.Contains(text, "c")
		args = args[min(strings.Count(strings.ToLower(text), "o"), len(args)-1):]
	}
	return inside{unjudged: "the shell gets its commands from a file, a variable or its input"}
}

func joined(args []word) inside {
	texts := make([]string, len(args))
	for i, arg := range args {
		if texts[i] = arg.text; !arg.known {
			return inside{unjudged: "only the shell will know the commands"}
		}
	}
	return inside{script: strings.Join(texts, " "), transparent: true}
}

func insideFind(args []word) (found inside) {
	var command []word
	open := false
	for _, arg := range args {
		switch {
		case !open:
			open = slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg.text)
		case arg.text == ";", arg.text == "+" && len(command) > 0 && command[len(command)-1].text == "{}":
			found.commands, command, open = append(found.commands, command), nil, false
		case strings.Contains(arg.text, "{}"):
			// It stands for a path that begins as one of find's starting points does.
			path := arg.known && !strings.HasPrefix(arg.text, "-")
			command = append(command, word{text: arg.text, single: path, operand: path})
		default:
			command = append(command, arg)
		}
	}
	found.commands = append(found.commands, command)
	return found
}
