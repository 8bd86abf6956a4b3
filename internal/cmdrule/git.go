package cmdrule

import (
	"path"
	"slices"
	"strings"
)

// The options that git takes before its subcommand.
var (
	gitValued = strings.Fields(`-C -c --attr-source --config-env --git-dir --namespace --shallow-file --super-prefix
		--work-tree`)
	gitToggles = strings.Fields(`-p -P --bare --exec-path --glob-pathspecs --icase-pathspecs --literal-pathspecs
		--no-advice --no-lazy-fetch --no-literal-pathspecs --no-optional-locks --no-pager --no-replace-objects
		--noglob-pathspecs --paginate`)
	// After one of these, git runs no subcommand.
	gitQueries = strings.Fields("-h -v --help --html-path --info-path --list-cmds --man-path --version")
)

// withoutGitOptions returns what a git command comes to once its global options are left out. If those leave the
// subcommand in doubt, a second reading has a word that isn't known in its place.
func withoutGitOptions(words []word) (readings [][]word) {
	if !words[0].known || path.Base(words[0].text) != "git" {
		return nil
	}
	args, doubt := words[1:], false
	for ; len(args) > 0 && strings.HasPrefix(args[0].text, "-"); args = args[1:] {
		name, _, assigns := strings.Cut(args[0].text, "=")
		valued := slices.Contains(gitValued, name)
		if slices.Contains(gitQueries, name) {
			return nil
		}
		if valued && !assigns && len(args) > 1 {
			args = args[1:]
		}
		last := args[0]
		definesAlias := (name == "-c" || name == "--config-env") &&
			strings.Contains(strings.ToLower(last.text), "alias.")
		doubt = doubt || definesAlias || !last.known && !last.single || !valued && !slices.Contains(gitToggles, name)
	}
	readings = [][]word{slices.Concat(words[:1], args)}
	if doubt {
		readings = append(readings, []word{words[0], {}})
	}
	return readings
}
