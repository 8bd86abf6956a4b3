package install

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// What the search for a project's workspaces may take in.
const (
	mostFoldersSearched = 20_000
	deepestWorkspace    = 8
)

// nodePackage is the project itself, or one of its workspaces.
type nodePackage struct {
	manifest
	dir string
}

// readPackages returns the workspaces, each after those that it needs, and then the project itself.
func readPackages(top folder, own manifest) (ordered []nodePackage) {
	var found []nodePackage
	byName := map[string]int{}
	for _, dir := range workspaceFolders(top) {
		if at := (folder{top.workspace, dir}); at.has("package.json") {
			found = append(found, nodePackage{at.manifest(), dir})
			byName[found[len(found)-1].Name] = len(found) - 1
		}
	}
	seen := make([]bool, len(found))
	var visit func(int)
	visit = func(i int) {
		if seen[i] {
			return
		}
		seen[i] = true
		for _, needs := range found[i].needs() {
			for _, name := range slices.Sorted(maps.Keys(needs)) {
				if other, ok := byName[name]; ok {
					visit(other)
				}
			}
		}
		ordered = append(ordered, found[i])
	}
	for i := range found {
		visit(i)
	}
	return append(ordered, nodePackage{own, top.dir})
}

// workspaceFolders lists the folders that the project's globs pick. One with "!" takes folders out again.
func workspaceFolders(top folder) (picked []string) {
	globs, depth := top.workspaces(), 0
	globs = globs[:min(len(globs), mostInputGlobs)]
	for _, glob := range globs {
		if depth = max(depth, strings.Count(path.Clean(glob), "/")+1); strings.Contains(glob, "**") {
			depth = deepestWorkspace
		}
	}
	level, searched := []string{"."}, 0
	for range min(depth, deepestWorkspace) {
		var next []string
		for _, dir := range level {
			entries, err := top.workspace.ReadDir(path.Join(top.dir, dir))
			if searched++; err != nil || searched > mostFoldersSearched {
				continue // The package tool reports a folder that it can't read.
			}
			for _, entry := range entries {
				if name := entry.Name(); entry.IsDir() && name != "node_modules" && name != ".git" {
					next = append(next, path.Join(dir, name))
				}
			}
		}
		level = next[:min(len(next), mostFoldersSearched)]
		for _, dir := range level {
			if picks(globs, dir) {
				picked = append(picked, path.Join(top.dir, dir))
			}
		}
	}
	return picked
}

func picks(globs []string, dir string) (picked bool) {
	for _, glob := range globs {
		glob, negated := strings.CutPrefix(glob, "!")
		if isTame(glob) && doublestar.MatchUnvalidated(path.Clean(glob), dir) {
			picked = !negated
		}
	}
	return picked
}

// scriptCommands run those of hooks that the package has. With chained, running "install" runs its pre and post too.
func (p nodePackage) scriptCommands(tool string, hooks []string, chained bool) (commands []Command) {
	for _, hook := range hooks {
		script := p.Scripts[hook]
		runsAnyway := chained && p.Scripts["install"] != "" && (hook == "preinstall" || hook == "postinstall")
		// That only checks which tool is installing, and has npx ask the registry first.
		onlyAllow := strings.HasPrefix(script, "npx ") && strings.Contains(script, "only-allow") &&
			!strings.ContainsAny(script, ";&|")
		if script != "" && !runsAnyway && !onlyAllow {
			args := []string{tool, "run", hook}
			if tool == "npm" {
				args = append(args, "--no-update-notifier") // That would ask the registry.
			}
			commands = append(commands, Command{p.dir, args})
		}
	}
	return commands
}

// localInputs are globs for the packages that come from the project's own files, since tools copy those.
func (p nodePackage) localInputs() (globs []string) {
	for _, needs := range p.needs() {
		for _, source := range slices.Sorted(maps.Values(needs)) {
			if name, local := strings.CutPrefix(source, "file:"); local || strings.HasPrefix(source, ".") {
				globs = append(globs, path.Join(literal(path.Join(p.dir, name)), "**"))
			}
		}
	}
	return globs
}
