// Package cmdrule judges a command by rules that match the start of its words, and its flags.
// It looks into shell strings and through wrappers such as env. It only parses: it runs nothing,
// and reads no file.
package cmdrule

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Decision is what a rule says. The zero Decision means that none matched.
type Decision string

// The decisions, the mildest first.
const (
	Allow  Decision = "allow"
	Prompt Decision = "prompt"
	Forbid Decision = "forbid"
)

func (d Decision) strictness() int { return slices.Index([]Decision{Allow, "", Prompt, Forbid}, d) }

// Rule is one item of the config's commands.
type Rule struct {
	Prefix   []string `yaml:"prefix" json:"prefix"`
	Flags    []string `yaml:"flags,omitempty" json:"flags,omitempty"`
	Decision Decision `yaml:"decision" json:"decision" enum:"allow,prompt,forbid"`
	Reason   string   `yaml:"reason,omitempty" json:"reason,omitempty"`
	Exact    bool     `yaml:"exact,omitempty" json:"exact,omitempty"`
	Approved bool     `yaml:"approved,omitempty" json:"approved,omitempty"`
	OnlyIn   string   `yaml:"only_in,omitempty" json:"only_in,omitempty"`
}

// In returns the rules that hold in a repository or folder.
func In(origin string, rules []Rule) []Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return r.OnlyIn != "" && r.OnlyIn != origin })
}

// Validate checks a rule from a config file.
func (r Rule) Validate() error {
	switch {
	case len(r.Prefix) == 0 || r.Prefix[0] == "":
		return errors.New("a rule needs a prefix, such as [git, push]")
	case len(r.Prefix) == 1 && strings.Contains(r.Prefix[0], " ") && !strings.Contains(r.Prefix[0], "/"):
		return fmt.Errorf("a prefix is a list of words: write [%s]", strings.Join(strings.Fields(r.Prefix[0]), ", "))
	case r.Decision == "":
		return errors.New("a rule needs a decision: allow, prompt or forbid")
	case r.Approved && r.Decision != Allow:
		return errors.New("only a rule that allows can be approved")
	case r.OnlyIn != "" && !r.Approved:
		return errors.New("only an approved rule can have only_in")
	case len(r.Flags) > 0 && (r.Exact || r.Approved):
		return errors.New("a rule for one exact command has its flags in the prefix, and not under flags")
	}
	return validateFlags(r.Flags)
}

func (r Rule) String() string {
	text := strings.TrimSpace(string(r.Decision) + " " + Quote(r.Prefix))
	if len(r.Flags) > 0 {
		text += " with " + strings.Join(r.Flags, " and ")
	}
	return text
}

// FromPermission reads what stands between the brackets of Bash(...): "git push:*"
// and "git push *" are prefixes, "npm test" is a whole command, "" and "*" are every command.
func FromPermission(pattern string, decision Decision) (Rule, error) {
	text := strings.TrimSpace(pattern)
	if text == "" || text == "*" {
		return Rule{Decision: decision}, nil
	}
	start := strings.TrimSuffix(strings.TrimSuffix(text, ":*"), " *")
	rule := Rule{Decision: decision, Exact: start == text}
	for parsed, err := range syntax.NewParser().WordsSeq(strings.NewReader(start)) {
		if err != nil || !readWord(parsed).known {
			const want = "plain words with an optional :* at the end, such as git push:*"
			return Rule{}, fmt.Errorf("%q is not %s", pattern, want)
		}
		rule.Prefix = append(rule.Prefix, readWord(parsed).text)
	}
	return rule, nil
}

type match int

const (
	misses match = iota
	// mayMatch is a rule that reaches a word which only the shell will know.
	mayMatch
	matches
)

// match sees past git's global options, but not for a rule that allows: `git -c` can make any subcommand run a program.
func (r Rule) match(words []word) match {
	found := r.matchAsWritten(words)
	if r.Decision != Allow {
		for _, reading := range withoutGitOptions(words) {
			found = max(found, r.matchAsWritten(reading))
		}
	}
	return found
}

func (r Rule) matchAsWritten(words []word) match {
	for i, want := range r.Prefix {
		switch {
		case i == len(words):
			return misses
		case !words[i].known:
			return mayMatch
		case i == 0 && r.names(words[0].text), words[i].text == want:
		default:
			return misses
		}
	}
	switch rest := words[len(r.Prefix):]; {
	case len(r.Flags) > 0:
		return r.matchFlags(rest)
	case !r.Exact && !r.Approved, len(rest) == 0:
		return matches
	case slices.ContainsFunc(rest, func(w word) bool { return w.known }):
		return misses
	}
	return mayMatch
}

// names lets a rule against rm hold for any path to an rm, and a rule for git
// only for the system's own: anyone can write a ./git.
func (r Rule) names(program string) bool {
	if r.Decision == Allow {
		return systemName(program) == r.Prefix[0]
	}
	return path.Base(program) == path.Base(r.Prefix[0])
}

// systemName is a program's bare name if it lies in a system folder, and else its path.
func systemName(program string) string {
	dir, name := path.Split(program)
	if slices.Contains([]string{"/bin/", "/usr/bin/", "/usr/local/bin/", "/sbin/", "/usr/sbin/"}, dir) {
		return name
	}
	return program
}

// Quote spells a command as one line that a shell would read back.
func Quote(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		var err error
		if quoted[i], err = syntax.Quote(arg, syntax.LangBash); err != nil {
			quoted[i] = strconv.Quote(arg) // it holds a NUL, which no shell can pass on
		}
	}
	return strings.Join(quoted, " ")
}
