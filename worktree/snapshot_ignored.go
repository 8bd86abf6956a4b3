package worktree

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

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

// outputFilter sorts a walk's entries into work, and ignored files to weigh.
type outputFilter struct {
	folders   map[string]string // where the host has the folders of the sandbox that may hold an index
	workspace string            // where the sandbox sees its files
	tracked   trackedSet
	scopes    []ignoreScope // one for each folder that the walk is in
	groups    map[string]*ignoredGroup
	dropped   []string
}

type ignoreScope struct {
	patterns ignoreRules
	group    string // set inside an ignored folder
	verbatim bool   // no pattern applies: inside a nested .git, and where it isn't known what is tracked
}

type ignoredGroup struct {
	room  int64
	paths []string
}

// newOutputFilter never fails for what a sandbox wrote. If it can't tell what is tracked, nothing counts as ignored.
func (c Checkout) newOutputFilter(ctx context.Context, base *Tree, hostTip string) (*outputFilter, error) {
	filter := &outputFilter{
		folders: map[string]string{GuestGitDir: c.PrivateDir(), GuestWorkspace: c.Dir()},
		groups:  map[string]*ignoredGroup{},

		workspace: GuestWorkspace,
	}
	unknown := filter.tracked.addIndexIn(c.PrivateDir(), "index", "")
	for name := range base.entries {
		if unknown == nil {
			unknown = filter.tracked.add(name)
		}
	}
	if hostTip != "" && unknown == nil {
		unknown = filter.tracked.addIndexIn(c.AdminDir(), "index", "")
	}
	if hostTip != "" && hostTip != base.Commit && unknown == nil {
		unknown = filter.tracked.addCommit(ctx, c.Mirror.work(), hostTip)
	}
	top := ignoreScope{verbatim: unknown != nil}
	for _, file := range [][2]string{{c.PrivateDir(), "info/exclude"}, {c.Dir(), ".gitignore"}} {
		top.patterns = top.patterns.with(safefs.Dir(file[0]), file[1], "")
	}
	filter.scopes = []ignoreScope{top}
	return filter, context.Cause(ctx)
}

// trackNested takes in the index of a nested repository or a submodule, and reports whether it could.
func (f *outputFilter) trackNested(folder safefs.Entry, dotGit fs.FileInfo) bool {
	prefix := folder.Path + "/"
	if dotGit.IsDir() {
		return f.tracked.addIndex(folder.Inside, ".git/index", prefix) == nil
	}
	link, err := folder.Inside.ReadFile(".git", largestRefFile)
	if err != nil {
		return false
	}
	gitDir := strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
	if !path.IsAbs(gitDir) {
		gitDir = path.Join(f.workspace, folder.Path, gitDir)
	}
	for inside, onHost := range f.folders {
		if below, ok := strings.CutPrefix(gitDir, inside+"/"); ok {
			return f.tracked.addIndexIn(onHost, path.Join(below, "index"), prefix) == nil
		}
	}
	return false
}

// defers reports whether the entry is ignored, and so waits for the verdict.
func (f *outputFilter) defers(entry safefs.Entry) bool {
	name, depth := entry.Info.Name(), strings.Count(entry.Path, "/")
	f.scopes = f.scopes[:depth+1]
	scope := f.scopes[depth]
	// A sparse index doesn't say which files of a folder are tracked.
	scope.verbatim = scope.verbatim || name == ".git" || entry.Info.IsDir() && f.tracked.has(entry.Path+"/")
	ignored := !scope.verbatim && (scope.group != "" || scope.patterns.ignore(entry.Path, entry.Info.IsDir()))
	if entry.Inside != nil && !scope.verbatim {
		if dotGit, err := entry.Inside.Lstat(".git"); err == nil {
			// A nested repository is work wherever it lies, and has its own rules.
			scope, ignored = ignoreScope{verbatim: !f.trackNested(entry, dotGit), patterns: scope.patterns.fresh()}, false
		}
		if !ignored {
			scope.patterns = scope.patterns.with(entry.Inside, ".gitignore", entry.Path+"/")
		} else if scope.group == "" {
			scope.group = entry.Path + "/"
		}
	}
	if entry.Info.IsDir() {
		f.scopes = append(f.scopes, scope)
	}
	isEnvFile := strings.HasPrefix(name, ".env") && !entry.Info.IsDir() && entry.Info.Size() <= largestEnvFile
	if !ignored || isEnvFile || f.tracked.has(entry.Path) {
		return false
	}
	f.weigh(entry, scope.group)
	return true
}

func (f *outputFilter) weigh(entry safefs.Entry, key string) {
	if key == "" {
		key = "*" + path.Ext(entry.Path)
	}
	group := f.groups[key]
	if group == nil {
		group = &ignoredGroup{room: largestIgnoredGroup}
		if isBuildFolder(path.Base(key)) {
			group.room = largestBuildFolder
		}
		f.groups[key] = group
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

// verdict returns the ignored paths to keep, with their parents, and names what is not kept.
func (f *outputFilter) verdict() (kept map[string]bool, dropped []string) {
	const mostNamed = 20
	kept, dropped = map[string]bool{}, f.dropped
	for key, group := range f.groups {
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
