package cmdrule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// longestGroup tells a rule's -rf, which is two flags, from its -delete, which is one.
const longestGroup = 3

// spellings splits an item of a rule's flags, such as -r|--recursive.
func spellings(flag string) []string {
	all := strings.Split(flag, "|")
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return all
}

func validateFlags(flags []string) error {
	for _, flag := range flags {
		for _, spelling := range spellings(flag) {
			if !regexp.MustCompile(`^--?[^-\s]\S*$`).MatchString(spelling) {
				return fmt.Errorf("%q is not a flag: write each as an item with its dashes, "+
					"and its other spellings after |, such as [-r|--recursive, -f]", flag)
			}
		}
	}
	return nil
}

// matchFlags looks for each of the rule's flags among args, up to a "--".
func (r Rule) matchFlags(args []word) match {
	if end := slices.IndexFunc(args, func(w word) bool { return w.known && w.text == "--" }); end >= 0 {
		args = args[:end]
	}
	given := func(spelling string) bool { return r.isGiven(spelling, args) }
	switch {
	case !slices.ContainsFunc(r.Flags, func(flag string) bool { return !slices.ContainsFunc(spellings(flag), given) }):
		return matches
	case slices.ContainsFunc(args, func(w word) bool { return !w.known && !w.operand }):
		return mayMatch
	}
	return misses
}

func (r Rule) isGiven(spelling string, args []word) bool {
	var letters strings.Builder
	for _, arg := range args {
		name, _, _ := strings.Cut(arg.text, "=")
		switch {
		case !arg.known:
		case arg.text == spelling, name == spelling:
			return true
		case strings.HasPrefix(name, "--"):
			// Git and the GNU tools take the start of a long flag for the whole.
			if r.Decision != Allow && len(name) > len("--") && strings.HasPrefix(spelling, name) {
				return true
			}
		case strings.HasPrefix(name, "-"):
			letters.WriteString(name[1 : len(name)-len(strings.TrimLeftFunc(name[1:], isFlagLetter))])
		}
	}
	wanted := spelling[1:]
	return len(wanted) <= longestGroup && strings.Trim(wanted, letters.String()) == ""
}

func isFlagLetter(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
