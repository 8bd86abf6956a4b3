package confine

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/agents"
	"foundry/internal/confine/files"
	"foundry/internal/safefs"
	"foundry/state"
)

// closeAgentFolders hides the user's own, but for the programs that are installed there and the repository itself.
func (l lasting) closeAgentFolders(rules files.Rules) files.Rules {
	closed := rules
	for _, folder := range literal(agents.OwnFolders(l.userHome, os.Getenv)...) {
		if !safefs.Exists(folder.Path) || within(folder.Path, rules.DenyRead) ||
			slices.Contains(rules.AllowWrite, folder) || state.Within(l.userHome, folder.Path) {
			continue
		}
		closed.DenyRead = append(slices.Clip(closed.DenyRead), folder)
		var open []string
		for _, name := range agents.InstallFolders {
			open = append(open, filepath.Join(folder.Path, name))
		}
		// Agents keep worktrees in their folders.
		if state.Within(l.top, state.Follow(folder.Path).End) {
			open = append(open, l.top)
		}
		open = slices.DeleteFunc(open, func(path string) bool { return within(path, rules.DenyRead) })
		closed.AllowRead = slices.Concat(closed.AllowRead, literal(open...))
	}
	return closed
}

func holdsAgentFolder(path, userHome string) bool {
	return slices.ContainsFunc(agents.OwnFolders(userHome, os.Getenv), func(folder string) bool {
		return state.Within(filepath.Dir(folder), path)
	})
}

// readCheck returns what keeps out of the agents' home the files that the rules hide from a command.
func readCheck(rules files.Rules) func(path string) error {
	hidden, open := withRealPaths(rules.DenyRead, rules.Secret), withRealPaths(rules.AllowRead)
	return func(path string) error {
		if longestMatch(hidden, path) > longestMatch(open, path) {
			return errors.New("a confined command may not read it")
		}
		return nil
	}
}

func withRealPaths(patterns ...[]files.Pattern) (both []files.Pattern) {
	resolver := state.Resolver{}
	for _, p := range slices.Concat(patterns...) {
		both = append(both, p, files.Pattern{Path: resolver.Follow(p.Path).End, Glob: p.Glob})
	}
	return slices.Compact(both)
}

func longestMatch(patterns []files.Pattern, path string) (length int) {
	for _, p := range patterns {
		below := strings.TrimPrefix(strings.TrimPrefix(path, p.Path), "/")
		if state.Within(path, p.Path) && (p.Glob == "" || doublestar.MatchUnvalidated(p.Glob, below) ||
			doublestar.MatchUnvalidated(p.Glob+"/**", below)) {
			length = max(length, len(p.Path)+len(p.Glob))
		}
	}
	return length
}
