package config

import (
	"strings"

	"github.com/xrash/smetrics"
)

// suggest returns the hint for a word that is not among the valid ones.
func suggest(word string, valid []string) string {
	hint := "valid here: " + strings.Join(valid, ", ")
	best, nearest := "", min(len(word)/3+2, 4)
	for _, candidate := range valid {
		if distance := smetrics.WagnerFischer(strings.ToLower(word), candidate, 1, 1, 1); distance < nearest {
			best, nearest = candidate, distance
		}
	}
	if best != "" {
		return "did you mean " + best + "? " + hint
	}
	return hint
}

// suggestKey also recognises a real key that stands at the wrong depth.
func suggestKey(word string, siblings []key) string {
	names := make([]string, len(siblings))
	for i, sibling := range siblings {
		names[i] = sibling.name
	}
	for _, k := range rootKey().leaves() {
		if k.path == word || k.name == word {
			if section, name, nested := strings.Cut(k.path, "."); nested {
				return "did you mean " + k.path + "? Write `" + name + ":` indented under `" + section + ":`"
			}
			return "did you mean " + k.path + "? Write it at the top level, not indented"
		}
	}
	return suggest(word, names)
}
