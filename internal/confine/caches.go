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

	"foundry/internal/confine/files"
	"foundry/internal/safefs"
	"foundry/state"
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
	{"npm_config_cache", "~/.npm", "npm"},
	{"PNPM_HOME", "~/.local/share/pnpm", "pnpm"},
	{"YARN_GLOBAL_FOLDER", "~/.yarn/berry", "yarn"},
	{"BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache", "bun"},
	{"CARGO_HOME", "~/.cargo", "cargo"},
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
	moved, xdg := variables{}, cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(l.userHome, ".cache"))
	for _, c := range caches {
		usual := filepath.Join(xdg, c.usual)
		if rest, ok := strings.CutPrefix(c.usual, "~/"); ok {
			usual = filepath.Join(l.userHome, rest)
		}
		if !links.canWrite(cmp.Or(v[c.variable], usual)) {
			v[c.variable], moved[c.variable] = filepath.Join(l.Cache, c.name), cmp.Or(os.Getenv(c.variable), usual)
		} else if moved["XDG_CACHE_HOME"] != "" && v[c.variable] == "" && !strings.HasPrefix(c.usual, "~/") {
			v[c.variable] = usual
		}
	}
	if moved["XDG_CACHE_HOME"] != "" {
		for name := range strings.FieldsSeq(installedInCache) {
			links.one(l.Cache, path.Join("xdg", name), filepath.Join(xdg, name))
		}
	}
	// Cargo also reads the .cargo of each folder above the current one, and would take the same settings twice.
	own := moved["CARGO_HOME"]
	if own != "" && (filepath.Base(own) != ".cargo" || !state.Within(dir, filepath.Dir(own))) {
		links.one(l.Cache, "cargo/config.toml", filepath.Join(own, "config.toml"))
	}
	if moved["UV_CACHE_DIR"] != "" {
		// uv would warn that it can't link from one mount to another.
		v["UV_LINK_MODE"] = cmp.Or(v["UV_LINK_MODE"], "copy")
	}
	v.useGoPath(l, dir, links)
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
