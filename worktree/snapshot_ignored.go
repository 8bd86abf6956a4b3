package worktree

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"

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
	largestIndex        = 512 << 20
)

func isBuildFolder(name string) bool {
	return slices.Contains([]string{
		"node_modules", "target", "dist", "build", "out", "bin", "obj", "vendor", "coverage", "venv", ".venv", ".tox",
		"__pycache__", ".cache", ".gradle", ".next", ".nuxt", ".turbo", ".terraform", ".mypy_cache", ".pytest_cache",
	}, name)
}

// outputFilter sorts a walk's entries into work, and ignored files to weigh.
type outputFilter struct {
	private string // the sandbox's git directory
	tracked map[string]bool
	scopes  []ignoreScope // one for each folder that the walk is in
	groups  map[string]*ignoredGroup
	dropped []string
}

type ignoreScope struct {
	patterns ignoreRules
	group    string // set inside an ignored folder
	verbatim bool   // inside a nested .git, where no pattern applies
}

type ignoredGroup struct {
	room  int64
	paths []string
}

func (c Checkout) newOutputFilter(ctx context.Context, base *Tree, hostTip string) (*outputFilter, error) {
	filter := &outputFilter{private: c.PrivateDir(), tracked: map[string]bool{}, groups: map[string]*ignoredGroup{}, scopes: []ignoreScope{{}}}
	trees := []*Tree{base}
	if hostTip != "" && hostTip != base.Commit {
		tip, err := c.Mirror.Tree(ctx, hostTip)
		if err != nil {
			return nil, err
		}
		trees = append(trees, tip)
	}
	for _, tree := range trees {
		for name := range tree.entries {
			filter.tracked[name] = true
		}
	}
	top := &filter.scopes[0]
	for dir, read := range map[string]func(*safefs.Root){
		c.PrivateDir(): func(private *safefs.Root) {
			top.patterns = append(readIgnoreRules(private, "info/exclude", ""), top.patterns...)
			for _, name := range stagedNames(private, "index") {
				filter.tracked[name] = true
			}
		},
		c.Dir(): func(files *safefs.Root) {
			top.patterns = append(top.patterns, readIgnoreRules(files, ".gitignore", "")...)
		},
	} {
		err := safefs.In(dir, func(root *safefs.Root) error { read(root); return nil })
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	return filter, nil
}

// stagedNames lists an index as far as it can be read. A damaged
// one must not prevent saving, and is itself saved as it is.
func stagedNames(dir *safefs.Root, file string) []string {
	data, err := dir.ReadFile(file, largestIndex)
	if err != nil {
		return nil
	}
	var staged index.Index
	if err := index.NewDecoder(bytes.NewReader(data)).Decode(&staged); err != nil && len(staged.Entries) == 0 {
		return nil
	}
	names := make([]string, len(staged.Entries))
	for i, entry := range staged.Entries {
		names[i] = entry.Name
	}
	return names
}

// trackNested takes in the index of a nested repository or a submodule.
func (f *outputFilter) trackNested(folder safefs.Entry) {
	names := stagedNames(folder.Inside, ".git/index")
	if link, err := folder.Inside.ReadFile(".git", largestRefFile); err == nil {
		gitDir := strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
		if !path.IsAbs(gitDir) {
			gitDir = path.Join(GuestWorkspace, folder.Path, gitDir)
		}
		if module, ok := strings.CutPrefix(gitDir, GuestGitDir+"/"); ok {
			err = safefs.In(f.private, func(private *safefs.Root) error {
				names = stagedNames(private, path.Join(module, "index"))
				return nil
			})
		}
		if err != nil {
			return
		}
	}
	for _, name := range names {
		f.tracked[folder.Path+"/"+name] = true
	}
}

// defers reports whether the entry is ignored, and so waits for the verdict.
func (f *outputFilter) defers(entry safefs.Entry) bool {
	parts := strings.Split(entry.Path, "/")
	name := parts[len(parts)-1]
	f.scopes = f.scopes[:len(parts)]
	scope := f.scopes[len(parts)-1]
	scope.verbatim = scope.verbatim || name == ".git"
	ignored := !scope.verbatim && (scope.group != "" || scope.patterns.ignore(entry.Path, entry.Info.IsDir()))
	if entry.Info.IsDir() {
		if _, err := entry.Inside.Lstat(".git"); err == nil {
			// A nested repository is work wherever it lies, and has its own rules.
			scope, ignored = ignoreScope{verbatim: scope.verbatim}, false
			f.trackNested(entry)
		}
		if !ignored {
			scope.patterns = slices.Concat(scope.patterns, readIgnoreRules(entry.Inside, ".gitignore", entry.Path+"/"))
		} else if scope.group == "" {
			scope.group = entry.Path + "/"
		}
		f.scopes = append(f.scopes, scope)
	}
	if !ignored || f.tracked[entry.Path] || strings.HasPrefix(name, ".env") && !entry.Info.IsDir() && entry.Info.Size() <= largestEnvFile {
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
