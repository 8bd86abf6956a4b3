package cmdrule

import (
	"path"
	"slices"
	"strings"
)

var interpreters = []string{".", "source", "sh", "bash", "dash", "zsh", "python", "node", "perl", "ruby", "php"}

// ProgramFiles lists the files that a shell line names as its programs, or as the scripts of interpreters.
func ProgramFiles(line string) (files []string) {
	var found finder
	found.script(line, 0)
	for _, c := range found.calls {
		if len(c.words) == 0 || !c.words[0].known {
			continue
		}
		program := c.words[0].text
		if strings.Contains(program, "/") {
			files = append(files, program)
		}
		name := path.Base(program)
		if slices.Contains(interpreters, name) ||
			slices.Contains(interpreters, strings.TrimRight(name, "0123456789.")) {
			files = append(files, scriptAmong(c.words[1:])...)
		}
	}
	return files
}

// scriptAmong returns the first argument that is no option, unless an option brings the code.
func scriptAmong(args []word) []string {
	for _, arg := range args {
		option := strings.HasPrefix(arg.text, "-")
		switch {
		case !arg.known, arg.text == "-m",
			option && !strings.HasPrefix(arg.text, "--") && strings.HasSuffix(arg.text, "c"):
			return nil
		case !option && strings.ContainsAny(arg.text, " ("):
			return nil // It is code, as after -e.
		case !option:
			return []string{arg.text}
		}
	}
	return nil
}
