package confine

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"foundry/internal/confine/files"
	"foundry/internal/safefs"
	"foundry/state"
)

// maxIndexEntry is room for the crates that have the most releases.
const maxIndexEntry = 16 << 20

// useCargoHome moves Cargo's folder, and lends it what the user's has for the project.
func (v variables) useCargoHome(l lasting, dir string, links *linker) {
	users := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(l.userHome, ".cargo"))
	if links.canWrite(filepath.Join(cmp.Or(v["CARGO_HOME"], users), "registry")) {
		return
	}
	v["CARGO_HOME"] = filepath.Join(l.Cache, "cargo")
	// Cargo also reads the .cargo of each folder above the current one, and would take the same settings twice.
	if filepath.Base(users) != ".cargo" || !state.Within(dir, filepath.Dir(users)) {
		links.one(l.Cache, "cargo/config.toml", filepath.Join(users, "config.toml"))
	}
	links.forLockFiles(l, dir, users, "Cargo.lock", func(lock string) { links.crates(l.Cache, users, lock) })
}

// crates lends those that a Cargo.lock lists, so that Cargo works offline and with private ones.
func (k *linker) crates(cache, users, lock string) {
	// What can't be listed holds nothing that the command could use.
	registries, _ := os.ReadDir(filepath.Join(users, "registry", "cache"))
	listed := regexp.MustCompile(`(?m)^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"`).FindAllStringSubmatch(lock, -1)
	for _, registry := range registries {
		index := path.Join("registry/index", registry.Name())
		k.copyNewer(cache, path.Join("cargo", index, "config.json"), filepath.Join(users, index, "config.json"))
		for _, crate := range listed {
			file := path.Join("registry/cache", registry.Name(), crate[1]+"-"+crate[2]+".crate")
			k.one(cache, "cargo/"+file, filepath.Join(users, file))
			entry := path.Join(index, ".cache", indexPath(strings.ToLower(crate[1])))
			k.copyNewer(cache, "cargo/"+entry, filepath.Join(users, entry))
		}
	}
	if strings.Contains(lock, `source = "git+`) {
		k.each(cache, "cargo/git/db", filepath.Join(users, "git", "db"))
	}
}

// indexPath is a crate's place in a registry's index.
func indexPath(name string) string {
	switch len(name) {
	case 1:
		return "1/" + name
	case 2:
		return "2/" + name
	case 3:
		return path.Join("3", name[:1], name)
	}
	return path.Join(name[:2], name[2:4], name)
}

// copyNewer is for a file that the tool rewrites in place, which it couldn't through a link.
func (k *linker) copyNewer(dir, name, source string) {
	theirs, err := os.Stat(source)
	if err != nil || k.access(source) == files.Hidden {
		return
	}
	if ours, err := safefs.Dir(dir).Lstat(name); err == nil && ours.ModTime().After(theirs.ModTime()) {
		return
	}
	content, err := safefs.ReadFile(source, maxIndexEntry)
	if err == nil {
		err = safefs.Dir(dir).WriteFile(name, content, 0o600)
	}
	k.err = cmp.Or(k.err, err)
}
