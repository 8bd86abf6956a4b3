package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"foundry/internal/confine/files"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	// maxLockFile is room for about 5,000 packages.
	maxLockFile = 1 << 20
	// lendingLife is how soon a package that the user downloads reaches commands whose lock file is unchanged.
	lendingLife = time.Minute
)

// cache is a tool's folder, which a variable can move.
type cache struct {
	variable string
	// usual is where it is without the variable, from the user's home or $XDG_CACHE_HOME. name is its place in a store.
	usual, name string
}

var caches = []cache{
	{"XDG_CACHE_HOME", "~/.cache", "xdg"},
	{"GOCACHE", "go-build", "go-build"},
	{"PIP_CACHE_DIR", "pip", "pip"},
	{"UV_CACHE_DIR", "uv", "uv"},
	{"UV_TOOL_DIR", "~/.local/share/uv/tools", "uv-tools"},
	{"npm_config_cache", "~/.npm", "npm"},
	{"PNPM_HOME", "~/.local/share/pnpm", "pnpm"},
	{"YARN_GLOBAL_FOLDER", "~/.yarn/berry", "yarn"},
	{"BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache", "bun"},
}

// installedInCache are the programs and models that tools keep in $XDG_CACHE_HOME. They come from hosts that a
// command can't reach, so it goes on reading the user's.
const installedInCache = `Cypress huggingface ms-playwright ms-playwright-go node/corepack prisma pypoetry/virtualenvs
	selenium torch whisper`

// useCaches points each tool at the repository's own cache, unless the command may write the user's.
func (v variables) useCaches(l lasting, dir string, links *linker) {
	// npm reads its variables in any case.
	if value, set := v["NPM_CONFIG_CACHE"]; set {
		v["npm_config_cache"] = cmp.Or(v["npm_config_cache"], value)
		delete(v, "NPM_CONFIG_CACHE")
	}
	moved, xdg := map[string]bool{}, cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(l.userHome, ".cache"))
	for _, c := range caches {
		usual := filepath.Join(xdg, c.usual)
		if rest, ok := strings.CutPrefix(c.usual, "~/"); ok {
			usual = filepath.Join(l.userHome, rest)
		}
		if !links.canWrite(cmp.Or(v[c.variable], usual)) {
			v[c.variable], moved[c.variable] = filepath.Join(l.Cache, c.name), true
		} else if moved["XDG_CACHE_HOME"] && v[c.variable] == "" && !strings.HasPrefix(c.usual, "~/") {
			v[c.variable] = usual
		}
	}
	if moved["XDG_CACHE_HOME"] {
		for name := range strings.FieldsSeq(installedInCache) {
			links.one(l.Cache, path.Join("xdg", name), filepath.Join(xdg, name))
		}
	}
	if moved["UV_CACHE_DIR"] {
		// uv would warn that it can't link from one mount to another.
		v["UV_LINK_MODE"] = cmp.Or(v["UV_LINK_MODE"], "copy")
	}
	if moved["UV_TOOL_DIR"] {
		tools := cmp.Or(os.Getenv("UV_TOOL_DIR"), filepath.Join(l.userHome, ".local/share/uv/tools"))
		links.each(l.Cache, "uv-tools", tools, ".lock", ".gitignore")
	}
	v.useGoPath(l, dir, links)
	v.useCargoHome(l, dir, links)
	v.useMavenRepository(l, links)
	v.useGradleHome(l, dir, links)
}

// tempCaches makes the folders that Node and Jest look for in the temp folder, which doesn't last.
// They have no variable that only moves them.
func (l launch) tempCaches() (folders []string) {
	if !safefs.Dir(l.Dir).Exists("package.json") && !safefs.Dir(l.store.top).Exists("package.json") {
		return nil
	}
	for _, name := range []string{"tmp/node-compile-cache", "tmp/jest_" + strconv.FormatInt(int64(os.Getuid()), 36)} {
		if err := safefs.Dir(l.store.Cache).MkdirAll(name); err != nil {
			l.report.Warn("a cache in %s won't last: %v", l.store.Cache, err)
			continue
		}
		folders = append(folders, filepath.Join(l.store.Cache, name))
	}
	return folders
}

// linker leads from a store to what the user has installed, which stays read-only.
type linker struct {
	layout files.Layout
	// err is the first failure. A command can cause one, and the next can do without a link.
	err error
}

func (k *linker) access(path string) files.Access {
	if actual, err := state.RealPath(path); err == nil {
		return k.layout.Access(actual)
	}
	return files.Hidden
}

func (k *linker) canWrite(path string) bool { return k.access(path) == files.Write }

// one makes a link at name in dir, if nothing is there and the target exists.
func (k *linker) one(dir, name, target string) {
	if _, err := os.Stat(target); err != nil || safefs.Dir(dir).Exists(name) || k.access(target) == files.Hidden {
		return
	}
	err := safefs.In(dir, func(root *safefs.Root) error { return root.Symlink(name, target) })
	// Another run may have been quicker.
	if !errors.Is(err, fs.ErrExist) {
		k.err = cmp.Or(k.err, err)
	}
}

// each links the entries of the folder from, but for those named.
func (k *linker) each(dir, name, from string, except ...string) {
	// What can't be listed holds nothing that the command could use.
	entries, _ := os.ReadDir(from)
	for _, entry := range entries {
		if !slices.Contains(except, entry.Name()) {
			k.one(dir, path.Join(name, entry.Name()), filepath.Join(from, entry.Name()))
		}
	}
}

// forLockFiles calls lend with each file of that name from dir up to the repository's top, unless the user's
// folder has just lent what it lists.
func (k *linker) forLockFiles(l lasting, dir, users, name string, lend func(content string)) {
	for ; ; dir = filepath.Dir(dir) {
		if content, err := safefs.Dir(dir).ReadFile(name, maxLockFile); err == nil {
			cache, done := safefs.Dir(l.Cache), "linked/"+digest(append([]byte(users), content...))
			if info, err := cache.Lstat(done); err != nil || time.Since(info.ModTime()) >= lendingLife {
				lend(string(content))
				k.err = cmp.Or(k.err, cache.WriteFile(done, nil, 0o600))
			}
		}
		if dir == l.top {
			return
		}
	}
}
