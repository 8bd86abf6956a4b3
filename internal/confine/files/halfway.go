package files

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/cmdrule"
	"foundry/internal/safefs"
	"foundry/state"
)

// explainHalfway warns of each work tree in which a guard has stopped git, and says what to type.
func (g *gitRun) explainHalfway(findings *Findings, failures map[failure]string) {
	byTop := map[string]map[string]string{}
	for f, verb := range failures {
		// Git would take a name that starts with a colon for a pattern.
		if !filepath.IsAbs(f.top) || !filepath.IsLocal(f.name) || f.name[0] == ':' {
			continue
		}
		top := state.Follow(f.top).End
		guarded := g.sets.access(filepath.Join(top, f.name)) != Write ||
			guardedNames().has(strings.ToLower(filepath.Base(f.name)))
		if guarded && holds(top, ".git") && g.sets.access(gitDirOf(top)) == Write {
			if byTop[top] == nil {
				byTop[top] = map[string]string{}
			}
			byTop[top][f.name] = verb
		}
	}
	for _, top := range slices.Sorted(maps.Keys(byTop)) {
		g.explainIn(findings, top, byTop[top])
	}
}

// explainIn takes the names that git could not change, each with the git command that tried.
func (g *gitRun) explainIn(findings *Findings, top string, verbs map[string]string) {
	names := slices.Sorted(maps.Keys(verbs))
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(top, name))
	}
	entries, err := tracked(top, paths...)
	if err != nil {
		findings.warn("a guard has stopped git halfway in %s, so look at `git status`%s", top, because(err))
		return
	}
	staged := map[string]string{}
	for _, entry := range entries {
		staged[entry.Name] = entry.ID
	}
	// Git has moved on without the stale files and the leftover ones, and has given up at the others.
	var stale, leftover, others []string
	for i, name := range names {
		id, isStaged := staged[name]
		switch exists := holds(top, name); {
		case isStaged && !hasContent(paths[i], id):
			stale = append(stale, name)
		case !isStaged && exists:
			leftover = append(leftover, name)
		case !exists || !slices.Contains([]string{"checkout", "switch", "restore"}, verbs[name]):
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		findings.warn("`git %.20s` stopped halfway, since it may not change %s, and may have changed other files. "+
			"To go back, run `%s`, which also puts aside any edits of your own. "+
			"Then repeat it outside foundry run, or with --allow-write for those paths",
			verbs[others[0]], safefs.AbridgeList(others), g.gitLine(top, "stash -u"))
	}
	if len(stale)+len(leftover) > 0 {
		g.explainMovedOn(findings, top, stale, leftover)
	}
}

func (g *gitRun) explainMovedOn(findings *Findings, top string, stale, leftover []string) {
	var finish []string
	if len(stale) > 0 {
		finish = append(finish, g.gitLine(top, "restore --", stale...))
	}
	if len(leftover) > 0 {
		finish = append(finish, g.gitLine(top, "clean -f --", leftover...))
	}
	behind, back := slices.Concat(stale, leftover), ""
	// An earlier command may have chosen the branch's name.
	was := regexp.MustCompile(`^(?:ref: refs/heads/(\w[\w./-]*)|([0-9a-f]+))\n$`).FindStringSubmatch(g.head.content)
	if was != nil && g.head.top == top && g.head != headOf(top) {
		to := was[1]
		if to == "" {
			to = "--detach " + was[2]
		}
		back = fmt.Sprintf("To go back, run `%s && %s`. ",
			g.gitLine(top, "add -f --", behind...), g.gitLine(top, "switch "+to))
	}
	findings.warn("a checkout stopped halfway, since git may not change %s. %sTo finish it, read `%s`, and run `%s`",
		safefs.AbridgeList(behind), back, g.gitLine(top, "diff -R"), strings.Join(finish, " && "))
}

// gitLine spells a git command for the user to type in the command's folder.
func (g *gitRun) gitLine(top, words string, names ...string) string {
	git := []string{"git"}
	if top != g.dir {
		git = append(git, "-C", top)
	}
	return strings.TrimSpace(cmdrule.Quote(git) + " " + words + " " + cmdrule.Quote(names))
}

// head is what a work tree's HEAD file holds.
type head struct{ top, content string }

func headOf(top string) head {
	return head{top, string(smallFile(filepath.Join(gitDirOf(top), "HEAD")))}
}

// hasContent reports whether a file or symlink is the blob with that id.
func hasContent(path, id string) bool {
	content := smallFile(path)
	if target, err := os.Readlink(path); err == nil {
		content = []byte(target)
	}
	blob := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
	return content != nil && (id == fmt.Sprintf("%x", sha1.Sum(blob)) || id == fmt.Sprintf("%x", sha256.Sum256(blob)))
}
