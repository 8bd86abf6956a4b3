package commands

import (
	"slices"
	"strings"

	"foundry/internal/config"
)

// completeArgument begins the call that the completion scripts make. Installed
// scripts outlive a release, so the call and its answer must not change: the
// words up to the cursor, and in return a line for each candidate, with a tab
// before its description, or the one line ":files".
const (
	completeArgument = "__complete"
	completeFiles    = ":files"
)

type candidate struct{ word, description string }

func (e *Env) complete(commands []*command, words []string) error {
	if len(words) == 0 {
		words = []string{""}
	}
	current := words[len(words)-1]
	candidates, err := e.candidates(commands, words[:len(words)-1], current)
	for _, c := range candidates {
		if c.word == completeFiles || strings.HasPrefix(c.word, current) {
			e.printf("%s\n", strings.TrimSuffix(escape(c.word)+"\t"+escape(c.description), "\t"))
		}
	}
	return err
}

func (e *Env) candidates(commands []*command, before []string, current string) ([]candidate, error) {
	for len(before) > 0 && slices.Contains([]string{"help", "--json", "--verbose"}, before[0]) {
		before = before[1:]
	}
	if len(before) == 0 {
		return commandCandidates(commands), nil
	}
	c := find(commands, before[0])
	if c == nil || slices.Contains(before, "--") {
		return nil, nil
	}
	c.path, before = c.name, before[1:]
	if len(before) > 0 && find(c.children, before[0]) != nil {
		child := find(c.children, before[0])
		child.path, c, before = c.path+" "+child.name, child, before[1:]
	}
	e.addSharedFlags(c)
	if last := len(before) - 1; last >= 0 && strings.HasPrefix(before[last], "-") {
		if about := aboutFlag(c.flag(strings.TrimLeft(before[last], "-"))); about.value != "" {
			return e.flagValues(about, "")
		}
	}
	if name, _, hasValue := strings.Cut(current, "="); hasValue && strings.HasPrefix(name, "-") {
		return e.flagValues(aboutFlag(c.flag(strings.TrimLeft(name, "-"))), name+"=")
	}
	if strings.HasPrefix(current, "-") {
		return flagCandidates(c), nil
	}
	if len(before) == 0 && len(c.children) > 0 {
		return commandCandidates(c.children), nil
	}
	line, err := c.split(before)
	if err != nil || line.tail != nil {
		return nil, err
	}
	values, err := e.argumentValues(c, c.argument(len(line.args)))
	return asCandidates("", slices.DeleteFunc(values, func(value string) bool { return slices.Contains(line.args, value) })), err
}

// argument returns what the usage calls the nth argument, such as "NAME".
func (c *command) argument(n int) string {
	own, _, _ := strings.Cut(strings.NewReplacer("[flags]", "", "[", "", "]", "").Replace(c.usage), "--")
	names := strings.Fields(own)
	if last := len(names) - 1; last >= 0 && n >= last && strings.HasSuffix(names[last], "...") {
		return strings.TrimSuffix(names[last], "...")
	}
	if n < len(names) {
		return names[n]
	}
	return ""
}

func (e *Env) argumentValues(c *command, kind string) ([]string, error) {
	host, err := e.Manager()
	switch {
	case err != nil:
		return nil, err
	case c.path == "restore" && kind != "":
		return trashNames(host)
	case kind == "NAME":
		return host.Home.Names("sandboxes")
	case kind == "KEY" && strings.HasPrefix(c.path, "config "):
		return config.Keys(), nil
	case strings.Contains(kind, "|") && kind == strings.ToLower(kind):
		return strings.Split(kind, "|"), nil
	}
	return e.valuesOf(kind)
}

func (e *Env) flagValues(about flagFacts, prefix string) ([]candidate, error) {
	values, err := e.valuesOf(about.value)
	return asCandidates(prefix, append(values, about.choices...)), err
}

// valuesOf lists what an argument and a flag of one kind both take.
func (e *Env) valuesOf(kind string) ([]string, error) {
	if slices.Contains([]string{"REPO", "FILE", "PATH", "DIR", "FOLDER"}, kind) || strings.HasPrefix(kind, "SRC") {
		return []string{completeFiles}, nil
	}
	if kind != "PRESET" {
		return nil, nil
	}
	store, err := e.presets()
	if err != nil {
		return nil, err
	}
	return store.Names()
}

func asCandidates(prefix string, words []string) (candidates []candidate) {
	for _, word := range words {
		if word != completeFiles {
			word = prefix + word
		}
		candidates = append(candidates, candidate{word: word})
	}
	return candidates
}

func commandCandidates(commands []*command) (candidates []candidate) {
	for _, c := range commands {
		candidates = append(candidates, candidate{c.name, c.summary})
	}
	return candidates
}

func flagCandidates(c *command) []candidate {
	candidates := []candidate{{"--help", "say what the command does"}}
	for _, flag := range c.flags {
		candidates = append(candidates, candidate{"--" + flag.Names()[0], describeFlag(flag)[1]})
	}
	return candidates
}
