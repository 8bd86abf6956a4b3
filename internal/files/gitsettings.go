package files

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/git"
	"foundry/worktree"
)

// harmlessKeys match the user's git settings that a sandbox takes over. None names a program, a file or a login, or
// changes what is checked out, which refs a push sends beside its branch, or the format of a repository.
const harmlessKeys = `^(?:(?:advice|alias|color|column|grep|pretty|rebase|rerere)\..+` +
	`|am\.(?:keepcr|threeway)|apply\.(?:ignorewhitespace|whitespace)` +
	`|blame\.(?:coloring|date|showemail)|branch\.(?:autosetupmerge|autosetuprebase|sort)` +
	`|checkout\.(?:defaultremote|guess)|commit\.(?:cleanup|status|verbose)` +
	`|core\.(?:abbrev|commentchar|commentstring|quotepath|whitespace)` +
	`|diff\.(?:algorithm|colormoved|colormovedws|context|indentheuristic|interhunkcontext|mnemonicprefix|noprefix` +
	`|renamelimit|renames|submodule|wserrorhighlight)` +
	`|fetch\.prune|format\.(?:pretty|signoff)|help\.autocorrect|init\.defaultbranch` +
	`|log\.(?:abbrevcommit|date|decorate|follow|mailmap)|merge\.(?:autostash|conflictstyle|ff|log|renamelimit|stat)` +
	`|pull\.(?:autostash|ff|rebase)|push\.(?:autosetupremote|useforceifincludes)` +
	`|stash\.show(?:includeuntracked|patch|stat)|status\.(?:branch|short|showstash|submodulesummary)|tag\.sort)$`

// hostPathInCommand matches a word that is a path of the host, where every image's own folders are not.
const hostPathInCommand = `(?:^|[\s!"'=(;|&])(?:~|\$HOME|\$\{HOME\}|/(?:Users|home|root|opt|Applications|nix|mnt|snap` +
	`|usr/local))"?/`

// HarmlessSettings picks those of the user's git settings that come along, and names the aliases that can't.
func HarmlessSettings(
	all worktree.UserSettings, known credentials.Secrets,
) (kept worktree.UserSettings, skipped []string) {
	kept = worktree.UserSettings{}
	harmless := regexp.MustCompile(harmlessKeys)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch value := all[key]; {
		case !harmless.MatchString(key), known.InText(key):
		case known.InText(value), strings.HasPrefix(key, "alias.") && known.InShellCommand(value):
			skipped = append(skipped, key+" (it seems to hold a secret)")
		case strings.HasPrefix(value, "!") && regexp.MustCompile(hostPathInCommand).MatchString(value):
			skipped = append(skipped, key+" (it names a path of the host)")
		default:
			kept[key] = value
		}
	}
	return kept, skipped
}

func addSettings(c *git.Config, settings worktree.UserSettings) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		section, name, _ := strings.Cut(key, ".")
		if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
			c.Section(section).Subsection(name[:dot]).SetOption(name[dot+1:], settings[key])
		} else {
			c.Section(section).SetOption(name, settings[key])
		}
	}
}
