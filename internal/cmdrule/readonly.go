package cmdrule

import (
	"regexp"
	"slices"
	"strings"
)

// onlyReads knows the commands that change nothing, and the options with which they would.
func onlyReads(words []word) bool {
	if len(words) == 0 || !words[0].known {
		return false
	}
	args := words[1:]
	switch systemName(words[0].text) {
	case ":", "basename", "cat", "cd", "cmp", "comm", "cut", "df", "diff", "dirname", "du", "echo", "false",
		"grep", "head", "id", "ls", "nl", "paste", "pwd", "readlink", "realpath", "rev", "seq", "sha256sum",
		"stat", "tac", "tail", "tr", "true", "uname", "wc", "which", "whoami":
		return true
	case "printf", "test", "[":
		return lacks(args, "-v")
	case "command":
		return len(args) > 0 && args[0].text == "-v"
	case "find":
		return lacks(args, "-exec", "-ok", "-delete", "-fls", "-fprint")
	case "rg":
		return lacks(args, "--pre", "--hostname-bin", "--search-zip") && lacksLetter(args, "z")
	case "sort":
		return lacks(args, "--o", "--co") && lacksLetter(args, "o")
	case "uniq":
		return !slices.ContainsFunc(args, func(w word) bool {
			return !w.known || len(w.text) < 2 || w.text[0] != '-' || w.text == "--"
		})
	case "sed":
		return len(args) > 1 && args[0].text == "-n" &&
			regexp.MustCompile(`^\d+(,\d+)?p$`).MatchString(args[1].text) && lacks(args[1:], "-")
	case "git":
		return len(args) > 0 && gitOnlyReads(args[0].text, args[1:])
	}
	return false
}

func gitOnlyReads(verb string, args []word) bool {
	switch verb {
	case "status", "log", "diff", "show", "blame", "ls-files", "rev-parse":
		return lacks(args, "--ou", "--ext", "--textc")
	case "branch":
		return !slices.ContainsFunc(args, func(w word) bool {
			return !slices.Contains([]string{"-a", "-r", "-v", "-vv", "--all", "--list", "--show-current"}, w.text)
		})
	}
	return false
}

// lacks reports whether it is certain that no argument starts with one of starts.
func lacks(args []word, starts ...string) bool {
	return !slices.ContainsFunc(args, func(w word) bool {
		return !w.known ||
			slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(w.text, start) })
	})
}

func lacksLetter(args []word, letter string) bool {
	return !slices.ContainsFunc(args, func(w word) bool {
		return strings.HasPrefix(w.text, "-") && !strings.HasPrefix(w.text, "--") && strings.Contains(w.text, letter)
	})
}
