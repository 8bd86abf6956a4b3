package snapshot

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// Git can't say which ignored files are build output, so size does. Ignored
// files are weighed in groups: an ignored folder, or the loose files with one
// extension.
const (
	largestIgnoredFile  = 8 << 20
	largestIgnoredGroup = 16 << 20
	largestBuildFolder  = 256 << 10 // for a folder with a build tool's name
	largestEnvFile      = 64 << 10  // kept whatever its group weighs
	entryWeight         = 512       // so that countless empty files weigh something
)

func isBuildFolder(name string) bool {
	return slices.Contains([]string{
		"node_modules", "target", "dist", "build", "out", "bin", "obj", "vendor", "coverage", "venv", ".venv", ".tox",
		"__pycache__", ".cache", ".gradle", ".next", ".nuxt", ".turbo", ".terraform", ".mypy_cache", ".pytest_cache",
	}, name)
}

// OutputFilter sorts a walk's entries into work, and ignored files to weigh.
type OutputFilter struct {
	Folders   map[string]string // where the host has the folders of the sandbox that may hold an index
	Workspace string            // where the sandbox sees its files
	Tracked   trackedSet
	Scopes    []IgnoreScope // one for each folder that the walk is in
	Groups    map[string]*IgnoredGroup
	dropped   []string
}

type IgnoreScope struct {
	Patterns ignoreRules
	group    string // set inside an ignored folder
	Verbatim bool   // no pattern applies: inside a nested .git, and where it isn't known what is tracked
}

type IgnoredGroup struct {
	room  int64
	paths []string
}

// trackNested takes in the index of a nested repository or a submodule, and reports whether it could.
func (f *OutputFilter) trackNested(folder safefs.Entry, dotGit fs.FileInfo) bool {
	prefix := folder.Path + "/"
	if dotGit.IsDir() {
		return f.Tracked.addIndex(folder.Inside, ".git/index", prefix) == nil
	}
	link, err := folder.Inside.ReadFile(".git", git.LargestRefFile)
	if err != nil {
		return false
	}
	gitDir := strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
	if !path.IsAbs(gitDir) {
		gitDir = path.Join(f.Workspace, folder.Path, gitDir)
	}
	for inside, onHost := range f.Folders {
		if below, ok := strings.CutPrefix(gitDir, inside+"/"); ok {
			return f.Tracked.AddIndexIn(onHost, path.Join(below, "index"), prefix) == nil
		}
	}
	return false
}

// Defers reports whether the entry is ignored, and so waits for the verdict.
func (f *OutputFilter) Defers(entry safefs.Entry) bool {
	name, depth := entry.Info.Name(), strings.Count(entry.Path, "/")
	f.Scopes = f.Scopes[:depth+1]
	scope := f.Scopes[depth]
	// A sparse index doesn't say which files of a folder are tracked.
	scope.Verbatim = scope.Verbatim || name == ".git" || entry.Info.IsDir() && f.Tracked.has(entry.Path+"/")
	ignored := !scope.Verbatim && (scope.group != "" || scope.Patterns.ignore(entry.Path, entry.Info.IsDir()))
	if entry.Inside != nil && !scope.Verbatim {
		if dotGit, err := entry.Inside.Lstat(".git"); err == nil {
			// A nested repository is work wherever it lies, and has its own rules.
			scope, ignored = IgnoreScope{Verbatim: !f.trackNested(entry, dotGit), Patterns: scope.Patterns.fresh()}, false
		}
		if !ignored {
			scope.Patterns = scope.Patterns.With(entry.Inside, ".gitignore", entry.Path+"/")
		} else if scope.group == "" {
			scope.group = entry.Path + "/"
		}
	}
	if entry.Info.IsDir() {
		f.Scopes = append(f.Scopes, scope)
	}
	isEnvFile := strings.HasPrefix(name, ".env") && !entry.Info.IsDir() && entry.Info.Size() <= largestEnvFile
	if !ignored || isEnvFile || f.Tracked.has(entry.Path) {
		return false
	}
	f.weigh(entry, scope.group)
	return true
}

func (f *OutputFilter) weigh(entry safefs.Entry, key string) {
	if key == "" {
		key = "*" + path.Ext(entry.Path)
	}
	group := f.Groups[key]
	if group == nil {
		group = &IgnoredGroup{room: largestIgnoredGroup}
		if isBuildFolder(path.Base(key)) {
			group.room = largestBuildFolder
		}
		f.Groups[key] = group
	}
	switch size := entry.Info.Size(); {
	case group.room < 0:
	case size > largestIgnoredFile:
		f.dropped = append(f.dropped, entry.Path)
	default:
		if !entry.Info.IsDir() {
			group.room -= size
		}
		group.room -= entryWeight
		group.paths = append(group.paths, entry.Path)
	}
}

// Verdict returns the ignored paths to keep, with their parents, and names what is not kept.
func (f *OutputFilter) Verdict() (kept map[string]bool, dropped []string) {
	const mostNamed = 20
	kept, dropped = map[string]bool{}, f.dropped
	for key, group := range f.Groups {
		if group.room < 0 {
			dropped = append(slices.DeleteFunc(dropped, func(name string) bool { return strings.HasPrefix(name, key) }), key)
			continue
		}
		for _, name := range group.paths {
			for ; name != "." && !kept[name]; name = path.Dir(name) {
				kept[name] = true
			}
		}
	}
	slices.Sort(dropped)
	if len(dropped) > mostNamed {
		dropped = append(dropped[:mostNamed], "...")
	}
	return kept, dropped
}
