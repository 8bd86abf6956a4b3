package agents

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// tolerateMissing makes a hook's shell command exit with 1, which agents take for a warning, if it fails for want of a
// program. Other codes can block every prompt or tool: 2 in all agents, and the shell's own 127 in Gemini CLI.
func tolerateMissing(line string, programs []string) (string, error) {
	trap := "case $? in 0) ;; 127) exit 1;;"
	if len(programs) > 0 {
		var quoted []string
		for _, program := range slices.Compact(slices.Sorted(slices.Values(programs))) {
			word, err := syntax.Quote(program, syntax.LangPOSIX)
			if err != nil {
				return "", errors.New("the name of its program can't be printed")
			}
			quoted = append(quoted, word)
		}
		trap += " *) type " + strings.Join(quoted, " ") + " >/dev/null 2>&1 || exit 1;;"
	}
	trap, err := syntax.Quote(trap+" esac", syntax.LangPOSIX)
	return "trap " + trap + " EXIT; " + line, err
}

// tolerateMissingIn does the same for a copied file of hooks. Others wrote it, so its commands are not looked into.
func (r *renderer) tolerateMissingIn(name string) error {
	var file document
	if json.Unmarshal(r.Files[name].Content, &file) != nil {
		return nil //nolint:nilerr // There is no such file, or the agent won't take it either.
	}
	for _, groups := range object(file["hooks"]) {
		for _, group := range documents(groups) {
			for _, hook := range documents(group["hooks"]) {
				if line := text(hook["command"]); line != "" {
					var err error
					if hook["command"], err = tolerateMissing(line, nil); err != nil {
						return err
					}
				}
			}
		}
	}
	return r.write(name, file)
}
