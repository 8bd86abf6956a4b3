package credentials

import (
	"slices"
	"strings"
)

// Renew returns grants with placeholders of their own, for a copy of a sandbox,
// and the means to put them in place of the old ones in its files.
func Renew(grants []Grant) ([]Grant, *strings.Replacer) {
	// Claude Code remembers a key by this many characters from its end.
	const remembered = 20
	renewed := slices.Clone(grants)
	var pairs []string
	for i, grant := range grants {
		old, fresh := grant.Placeholder, placeholder("")
		renewed[i].Placeholder = old[:max(0, len(old)-len(fresh))] + fresh
		pairs = append(pairs, old, renewed[i].Placeholder)
		pairs = append(pairs, old[max(0, len(old)-remembered):], fresh[len(fresh)-remembered:])
	}
	return renewed, strings.NewReplacer(pairs...)
}
