package files

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"foundry/state"
)

// Ban is a set of paths that may not be written, whether or not they exist yet.
// Seatbelt can enforce one, since it matches paths. Mounts can't.
type Ban struct {
	// Patterns are extended regular expressions for a whole path.
	Patterns []string
	// Except are those for the paths that stay writable.
	Except []string
}

// Bans are the paths that Quarantine would move, except those that only a file's content or neighbours give away.
func (g *Guard) Bans() []Ban {
	var bans []Ban
	searches := slices.Clone(g.searches)
	for i := 0; i < len(searches); i++ {
		s := searches[i]
		root := "^" + regexp.QuoteMeta(strings.TrimSuffix(s.root, "/")) + "/(.*/)?"
		var settings, git Ban
		for _, name := range slices.Sorted(maps.Keys(s.names.whole)) {
			settings.Patterns = append(settings.Patterns, root+anyCase(name)+"(/|$)")
		}
		for _, suffix := range s.names.suffixes {
			settings.Patterns = append(settings.Patterns, root+"[^/]*"+anyCase(suffix)+"(/|$)")
		}
		for _, name := range installed {
			settings.Except = append(settings.Except, root+name+"/")
		}
		// Were a new .git allowed, a finished one could be renamed into place.
		dotGit := root + anyCase(".git")
		git.Patterns = []string{dotGit + "$"}
		for _, name := range gitControlFiles {
			inner := "(" + anyCase("modules") + "/.+/|" + anyCase("worktrees") + "/[^/]+/)?"
			git.Patterns = append(git.Patterns, dotGit+"/"+inner+anyCase(name)+"(/|$)")
		}
		// A submodule may have a branch that is called config.
		git.Except = []string{dotGit + "/modules/.+/refs/(heads|tags|remotes)/"}
		for _, set := range s.skip {
			settings.Except = append(settings.Except, below(s.root, set)...)
			git.Except = append(git.Except, below(s.root, set)...)
		}
		settings.Except = append(settings.Except, below(s.root, s.foreign)...)
		for _, path := range slices.Sorted(maps.Keys(g.sets.lifted)) {
			// What lies in a lifted folder gets bans of its own.
			if settings.lift(path) || git.lift(path) {
				searches = append(searches, &search{root: path, names: s.names})
			}
		}
		bans = append(bans, settings, git)
	}
	var denied Ban
	for _, path := range g.absent {
		denied.Patterns = append(denied.Patterns, "^"+anyCase(path)+"(/|$)")
	}
	for _, l := range g.links {
		denied.Patterns = append(denied.Patterns, "^"+anyCase(l.Path)+"$")
	}
	for _, p := range g.rules.DenyWrite {
		if p.Glob != "" {
			dir := strings.TrimSuffix(state.Follow(p.Path).End, "/")
			denied.Patterns = append(denied.Patterns, "^"+regexp.QuoteMeta(dir)+"/"+globPattern(p.Glob)+"(/|$)")
		}
	}
	if len(denied.Patterns) > 0 {
		bans = append(bans, denied)
	}
	return bans
}

// lift makes an exception of path, if the ban covers it.
func (b *Ban) lift(path string) bool {
	covered := matchesAny(b.Patterns, path)
	if covered {
		b.Except = append(b.Except, "^"+regexp.QuoteMeta(path)+"(/|$)")
	}
	return covered
}

func matchesAny(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := regexp.MatchString(pattern, path)
		return err == nil && matched
	})
}

// below returns patterns for the folders of set that lie below root.
func below(root string, set pathSet) (patterns []string) {
	for _, path := range slices.Sorted(maps.Keys(set)) {
		if path != root && state.Within(path, root) {
			patterns = append(patterns, "^"+regexp.QuoteMeta(path)+"/")
		}
	}
	return patterns
}

// anyCase returns a pattern that matches text on a disk that ignores case. Seatbelt has no flag for that.
func anyCase(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if r <= unicode.MaxASCII && unicode.IsLetter(r) {
			pattern.WriteString(string([]rune{'[', unicode.ToLower(r), unicode.ToUpper(r), ']'}))
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return pattern.String()
}

// globPattern translates a valid glob.
func globPattern(glob string) string {
	pieces := regexp.MustCompile(`(?s)\*\*/|\[(\\.|[^\]])+\]|\\.|.`)
	var pattern strings.Builder
	depth := 0
	for _, piece := range pieces.FindAllString(glob, -1) {
		switch {
		case piece == "**/":
			piece = "(.*/)?"
		case piece == "*":
			piece = "[^/]*"
		case piece == "?":
			piece = "[^/]"
		case piece == "{":
			piece, depth = "(", depth+1
		case piece == "}" && depth > 0:
			piece, depth = ")", depth-1
		case piece == "," && depth > 0:
			piece = "|"
		case strings.HasPrefix(piece, "[!"):
			piece = "[^" + piece[len("[!"):]
		case len(piece) > 1 && piece[0] == '[':
		default:
			piece = anyCase(strings.TrimPrefix(piece, `\`))
		}
		pattern.WriteString(piece)
	}
	return pattern.String()
}
