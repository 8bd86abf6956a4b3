package agents

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/safefs"
	"foundry/state"
)

// maxImportDepth is how far Claude Code and Gemini CLI follow imports.
const maxImportDepth = 5

// importPattern matches a block or span of code, which imports nothing, or else an import and its path.
const importPattern = "(?ms)^[ \t]*```.*?^[ \t]*```|^[ \t]*~~~.*?^[ \t]*~~~|<!--.*?-->|`[^`\n]+`" +
	`|(?:^|[\s\x{feff}])@((?:\\ |[^\s\\#])+)`

// importer brings the files that instructions import with @PATH.
type importer struct {
	*renderer
	own     agentFolder
	pattern *regexp.Regexp
	// seen has each file that was queued, by its path in the home.
	seen  map[string]bool
	queue []importingFile
}

type importingFile struct {
	name  string
	depth int
}

// bringImports follows the imports of the copied files and folders with these names, the nearest ones first.
func (r *renderer) bringImports(own agentFolder, names ...string) {
	im := importer{renderer: r, own: own, seen: map[string]bool{}}
	for _, file := range slices.Sorted(maps.Keys(r.sources)) {
		within := func(name string) bool { return state.Within("/"+file, path.Join("/", own.name, name)) }
		if path.Ext(file) == ".md" && slices.ContainsFunc(names, within) {
			im.seen[file], im.queue = true, append(im.queue, importingFile{file, 0})
		}
	}
	if len(im.queue) > 0 {
		im.pattern = regexp.MustCompile(importPattern)
	}
	for ; len(im.queue) > 0; im.queue = im.queue[1:] {
		im.rewrite(im.queue[0])
	}
}

// rewrite brings what a file imports, and points each import at its place in the sandbox.
func (im *importer) rewrite(from importingFile) {
	file := im.Files[from.name]
	text, rewritten, done := string(file.Content), "", 0
	for _, match := range im.pattern.FindAllStringSubmatchIndex(text, maxFiles) {
		if start, end := match[2], match[3]; start >= 0 {
			if guest := im.bring(strings.ReplaceAll(text[start:end], `\ `, " "), from); guest != "" {
				rewritten, done = rewritten+text[done:start]+strings.ReplaceAll(guest, " ", `\ `), end
			}
		}
	}
	im.Files[from.name] = File{[]byte(rewritten + text[done:]), file.Mode}
}

// bring returns the new spelling of an import, or "" to leave it.
func (im *importer) bring(spelling string, from importingFile) string {
	importing := im.sources[from.name]
	source, absolute := im.expandHome(spelling)
	if !absolute {
		if source = filepath.Join(filepath.Dir(importing), spelling); !safefs.Exists(source) {
			source = filepath.Join(filepath.Dir(realPath(importing)), spelling)
		}
	}
	// Most of what follows an @ is a person or a package.
	if info, err := safefs.Lstat(realPath(source)); err != nil || info.IsDir() {
		return ""
	}
	if guest, found := im.alreadyInside(source); found {
		return guest
	}
	// Anything else could land where a program takes it for its settings.
	to, within := Place{im.own.host, im.own.name}.translate(source)
	if !within || path.Ext(to) != ".md" {
		to = path.Join(im.own.name, "imports", im.inHome(source, im.own))
	}
	if err := im.copyImport(source, to, from); err != nil {
		im.skip(fmt.Sprintf("%s, which %s imports", source, importing), err)
		return ""
	}
	if !absolute && path.Join(path.Dir(from.name), spelling) == to {
		return ""
	}
	return im.inGuestHome(to)
}

func (im *importer) copyImport(source, to string, from importingFile) error {
	switch top := im.foreignRepository(realPath(im.sources[from.name])); {
	case top != "" && !state.Within(realPath(source), top):
		return errors.New("a repository's files bring nothing from outside it")
	case im.seen[to]:
		return nil
	case from.depth >= maxImportDepth:
		return fmt.Errorf("imports nest at most %d deep", maxImportDepth)
	}
	if err := im.copyNamed(source, to); err != nil {
		return err
	}
	im.seen[to], im.sources[to] = true, source
	im.queue = append(im.queue, importingFile{to, from.depth + 1})
	return nil
}
