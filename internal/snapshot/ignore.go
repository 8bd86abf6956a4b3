package snapshot

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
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

// ignoreRules are the rules in force in a folder, of which the last match counts. A folder's rules extend its
// parent's in place, so they are valid only until the walk has left it.
type ignoreRules []ignoreRule

const (
	mostIgnoreRules   = 10_000 // in force at one place
	longestIgnoreRule = 1 << 10
	largestIgnoreFile = 1 << 20
)

// ignoreNothing overrules all the rules before it. It stands in for what can't be read as git reads it, which may
// have been an exception.
func ignoreNothing() ignoreRule { return ignoreRule{glob: "*", negated: true} }

// overruled puts the rules so far out of force. They still count toward the limit.
func (rules ignoreRules) overruled() ignoreRules { return append(rules, ignoreNothing()) }

type fileReader interface {
	ReadFile(name string, limit int64) ([]byte, error)
}

// with adds the rules of a file.
func (rules ignoreRules) with(dir fileReader, name, below string) ignoreRules {
	data, err := dir.ReadFile(name, largestIgnoreFile)
	if errors.Is(err, fs.ErrNotExist) {
		return rules
	} else if err != nil {
		return rules.overruled()
	}
	// Git drops UTF-8's byte order mark, and reads no other encoding.
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		rule, ok := parseIgnoreRule(strings.TrimRight(line, "\r\n"), below)
		if ok && len(rules) >= mostIgnoreRules {
			return rules.overruled()
		} else if ok {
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
	braces := strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)
	rule.glob = braces.Replace(strings.TrimPrefix(text, "/"))
	if strings.HasSuffix(rule.glob, "/**") {
		rule.glob += "/*"
	}
	unlikeGit := strings.Contains(text, "[:") || strings.Contains(text, "***")
	if unlikeGit || len(text) > longestIgnoreRule || !doublestar.ValidatePattern(rule.glob) {
		return ignoreNothing(), rule.negated
	}
	rule.glob = strings.Clone(rule.glob) // or it would keep the whole file in memory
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
