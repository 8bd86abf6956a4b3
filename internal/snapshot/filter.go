package snapshot

import (
	"cmp"
	"errors"
	"hash/maphash"
	"io/fs"
	"path"
	"slices"
	"strings"

	"foundry/internal/gitindex"
	"foundry/internal/safefs"
)

// Git can't say which ignored files are build output, so size does. Ignored files are weighed in groups: an ignored
// folder, or the loose files with one extension.
const (
	largestIgnoredFile  = 8 << 20
	largestIgnoredGroup = 16 << 20
	largestBuildFolder  = 256 << 10 // for a folder with a build tool's name
	largestEnvFile      = 64 << 10  // kept whatever its group weighs
	entryWeight         = 512       // so that countless empty files weigh something
)

var buildFolders = []string{
	"node_modules", "target", "dist", "build", "out", "bin", "obj", "vendor", "coverage", "venv", ".venv", ".tox",
	"__pycache__", ".cache", ".gradle", ".next", ".nuxt", ".turbo", ".terraform", ".mypy_cache", ".pytest_cache",
}

// filter sorts the entries of one walk into work, and ignored files, which it weighs.
type filter struct {
	workspace Workspace
	tracked   Tracked
	scopes    []scope // one for each folder that the walk is in
	groups    map[string]*group
	dropped   []string
	// likeGit makes no exception for .env files.
	likeGit bool
}

// scope is what applies inside one folder.
type scope struct {
	rules   ignoreRules
	group   string // set inside an ignored folder
	keepAll bool   // no rule applies: inside a nested .git, and where it isn't known what is tracked
}

type group struct {
	room  int64 // negative once the group is too large to keep
	paths []string
}

// newFilter never fails for what a sandbox wrote. If it can't tell what is tracked, nothing counts as ignored.
func newFilter(w Workspace) *filter {
	f := &filter{workspace: w, groups: map[string]*group{}}
	f.tracked = Tracked{seed: maphash.MakeSeed(), hashes: map[uint64]struct{}{}}
	unknown := f.tracked.AddIndex(w.GitDir.Path, "index", "")
	for name := range w.Base {
		if unknown == nil {
			unknown = f.tracked.Add(name)
		}
	}
	if w.Track != nil && unknown == nil {
		unknown = w.Track(&f.tracked)
	}
	rules := ignoreRules{}.with(safefs.Dir(w.GitDir.Path), "info/exclude", "").
		with(safefs.Dir(w.Files.Path), ".gitignore", "")
	f.scopes = []scope{{rules: rules, keepAll: unknown != nil}}
	return f
}

// trackNested takes in the index of a nested repository or a submodule, and reports whether it could.
func (f *filter) trackNested(folder safefs.Entry, dotGit fs.FileInfo) bool {
	prefix := folder.Path + "/"
	if dotGit.IsDir() {
		return f.tracked.addIndex(folder.Inside, ".git/index", prefix) == nil
	}
	link, err := folder.Inside.ReadFile(".git", gitindex.LongestName)
	if err != nil {
		return false
	}
	top, below, found := f.workspace.LinkedGitDir(folder.Path, link)
	return found && f.tracked.AddIndex(top, path.Join(below, "index"), prefix) == nil
}

// LinkedGitDir says where link, the .git file in a folder of the files, leads. below is hostile: open it from top.
func (w Workspace) LinkedGitDir(folder string, link []byte) (top, below string, found bool) {
	gitDir := strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
	if !path.IsAbs(gitDir) {
		gitDir = path.Join(w.Files.Guest, folder, gitDir)
	}
	for _, top := range []Folder{w.GitDir, w.Files} {
		if below, ok := strings.CutPrefix(gitDir, top.Guest+"/"); ok {
			return top.Path, below, true
		}
	}
	return "", "", false
}

// ignores reports whether the next entry of the walk is ignored. decide later says whether it is kept all the same.
func (f *filter) ignores(entry safefs.Entry) bool {
	name, depth := entry.Info.Name(), strings.Count(entry.Path, "/")
	f.scopes = f.scopes[:depth+1]
	in := f.scopes[depth]
	// A sparse index doesn't say which files of a folder are tracked.
	in.keepAll = in.keepAll || name == ".git" || entry.Info.IsDir() && f.tracked.has(entry.Path+"/")
	ignored := !in.keepAll && (in.group != "" || in.rules.ignore(entry.Path, entry.Info.IsDir()))
	if entry.Inside != nil && !in.keepAll {
		if dotGit, err := entry.Inside.Lstat(".git"); err == nil {
			// A nested repository is work wherever it lies, and has its own rules.
			in, ignored = scope{keepAll: !f.trackNested(entry, dotGit), rules: in.rules.overruled()}, false
		}
		if !ignored {
			in.rules = in.rules.with(entry.Inside, ".gitignore", entry.Path+"/")
		} else if in.group == "" {
			in.group = entry.Path + "/"
		}
	}
	if entry.Info.IsDir() {
		f.scopes = append(f.scopes, in)
	}
	isEnvFile := strings.HasPrefix(name, ".env") && !entry.Info.IsDir() && entry.Info.Size() <= largestEnvFile
	if !ignored || isEnvFile && !f.likeGit || f.tracked.has(entry.Path) {
		return false
	}
	f.weigh(entry, cmp.Or(in.group, "*"+path.Ext(entry.Path)))
	return true
}

func (f *filter) weigh(entry safefs.Entry, key string) {
	g := f.groups[key]
	if g == nil {
		g = &group{room: largestIgnoredGroup}
		if slices.Contains(buildFolders, path.Base(key)) {
			g.room = largestBuildFolder
		}
		f.groups[key] = g
	}
	switch size := entry.Info.Size(); {
	case g.room < 0:
	case size > largestIgnoredFile:
		f.dropped = append(f.dropped, entry.Path)
	default:
		if !entry.Info.IsDir() {
			g.room -= size
		}
		g.room -= entryWeight
		g.paths = append(g.paths, entry.Path)
	}
}

// decide returns the ignored paths to keep, with their parents, and names what is not kept.
func (f *filter) decide() (kept Paths, dropped []string) {
	const mostNamed = 20
	kept, dropped = Paths{}, f.dropped
	for key, g := range f.groups {
		if g.room < 0 {
			inGroup := func(name string) bool { return strings.HasPrefix(name, key) }
			dropped = append(slices.DeleteFunc(dropped, inGroup), key)
			continue
		}
		for _, name := range g.paths {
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

// What one Tracked may take in, from all its indexes and commits together.
const (
	mostTracked     = 2_000_000
	mostTrackedRead = 512 << 20
)

// Tracked holds the paths that git tracks, and their folders. It keeps only their hashes, to stay small: a false match
// costs no more than a saved file.
type Tracked struct {
	seed   maphash.Seed
	hashes map[uint64]struct{}
	read   int
}

func (t *Tracked) has(name string) bool {
	_, found := t.hashes[maphash.String(t.seed, name)]
	return found
}

// Add takes in a path, or fails at the limit.
func (t *Tracked) Add(name string) error {
	const entrySize = 64
	for {
		if t.read += entrySize + len(name); t.read > mostTrackedRead || len(t.hashes) >= mostTracked {
			return errors.New("too many paths are tracked")
		}
		before := len(t.hashes)
		t.hashes[maphash.String(t.seed, name)] = struct{}{}
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 || len(t.hashes) == before {
			return nil
		}
		name = name[:slash]
	}
}

// AddIndex takes in the index file below dir, of a repository whose files lie at prefix. Both may be missing.
func (t *Tracked) AddIndex(dir, file, prefix string) error {
	root, err := safefs.OpenRoot(dir)
	if err != nil {
		return safefs.IgnoreMissing(err)
	}
	return errors.Join(t.addIndex(root, file, prefix), root.Close())
}

func (t *Tracked) addIndex(dir *safefs.Root, file, prefix string) error {
	return gitindex.EachName(dir, file, func(name string) error { return t.Add(prefix + name) })
}
