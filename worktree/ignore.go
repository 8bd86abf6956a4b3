package worktree

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/safefs"
)

// ignoreRule is a line of a .gitignore. go-git's matcher isn't used, since it
// takes for ignored some files that git doesn't, as with `dir/**` and `[!a]`.
type ignoreRule struct {
	below    string // the folder of its file, with a slash; empty at the top
	glob     string
	negated  bool
	folders  bool // it matches folders only
	anchored bool // it matches the path, and not just the last name
}

type ignoreRules []ignoreRule

// readIgnoreRules ignores nothing where the file can't be read, so more is saved.
func readIgnoreRules(dir *safefs.Root, name, below string) ignoreRules {
	data, err := dir.ReadFile(name, largestSettingsFile)
	if err != nil {
		return nil
	}
	var rules ignoreRules
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if rule, ok := parseIgnoreRule(strings.TrimRight(line, "\r\n"), below); ok {
			rules = append(rules, rule)
		}
	}
	return rules
}

func parseIgnoreRule(line, below string) (rule ignoreRule, ok bool) {
	text := strings.TrimRight(line, " ")
	if text != line && strings.HasSuffix(text, `\`) {
		text += " "
	}
	if text == "" || text[0] == '#' {
		return rule, false
	}
	rule.below = below
	text, rule.negated = strings.CutPrefix(text, "!")
	text, rule.folders = strings.CutSuffix(text, "/")
	rule.anchored = strings.Contains(text, "/")
	// To git, braces are plain characters, and `dir/**` is what dir holds and not dir itself.
	rule.glob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(text, "/"))
	if strings.HasSuffix(rule.glob, "/**") {
		rule.glob += "/*"
	}
	if strings.Contains(text, "[:") || strings.Contains(text, "***") || !doublestar.ValidatePattern(rule.glob) {
		// What can't be read as git reads it must not cost a file.
		return ignoreRule{below: below, glob: "*", negated: true}, rule.negated
	}
	return rule, true
}

// ignore reports whether the rules ignore name itself. Whether one of its folders is ignored, the caller knows.
func (rules ignoreRules) ignore(name string, isFolder bool) bool {
	for _, rule := range slices.Backward(rules) {
		subject := path.Base(name)
		if rule.anchored {
			subject = strings.TrimPrefix(name, rule.below)
		}
		if (isFolder || !rule.folders) && doublestar.MatchUnvalidated(rule.glob, subject) {
			return !rule.negated
		}
	}
	return false
}
