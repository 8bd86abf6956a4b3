package confine

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/module"
)

// goSettings returns Go's variables as the go command has them, with those of `go env -w`.
func goSettings(userHome string) (gopath, modules string) {
	written := variables{}
	if dir, err := os.UserConfigDir(); err == nil {
		// Go takes a file that it can't read for an empty one.
		content, _ := os.ReadFile(filepath.Clean(cmp.Or(os.Getenv("GOENV"), filepath.Join(dir, "go", "env"))))
		written = parseVariables(strings.Split(string(content), "\n"))
	}
	gopath = filepath.SplitList(cmp.Or(os.Getenv("GOPATH"), written["GOPATH"], filepath.Join(userHome, "go")))[0]
	return gopath, cmp.Or(os.Getenv("GOMODCACHE"), written["GOMODCACHE"], filepath.Join(gopath, "pkg", "mod"))
}

// useGoPath moves all of GOPATH, since Go writes there too when it checks a new module.
func (v variables) useGoPath(l lasting, dir string, links *linker) {
	gopath, modules := goSettings(l.userHome)
	if links.canWrite(cmp.Or(v["GOMODCACHE"], modules)) || v["GOPATH"] != "" && links.canWrite(v["GOPATH"]) {
		return
	}
	v["GOPATH"], v["GOMODCACHE"] = filepath.Join(l.Cache, "go"), filepath.Join(l.Cache, "go", "pkg", "mod")
	// Makefiles run $(go env GOPATH)/bin/TOOL.
	links.each(l.Cache, "go/bin", filepath.Join(gopath, "bin"))
	links.one(l.Cache, "go/src", filepath.Join(gopath, "src"))
	for _, name := range []string{"go.sum", "go.work.sum"} {
		links.forLockFiles(l, dir, modules, name, func(sums string) { links.modules(l.Cache, modules, sums) })
	}
}

// modules lends the repository's cache the downloads that a go.sum lists and the user has, so that Go fetches none
// of them again. It couldn't fetch a private one.
func (k *linker) modules(cache, users, sums string) {
	downloads := filepath.Join(users, "cache", "download")
	for line := range strings.Lines(sums) {
		fields := append(strings.Fields(line), "", "")
		version, onlyMod := strings.CutSuffix(fields[1], "/go.mod")
		// These refuse whatever could lead out of the folder.
		name, nameErr := module.EscapePath(fields[0])
		version, versionErr := module.EscapeVersion(version)
		if nameErr != nil || versionErr != nil {
			continue
		}
		extensions := []string{".zip", ".info"}
		if onlyMod {
			extensions = []string{".mod"}
		}
		for _, extension := range extensions {
			file := path.Join(name, "@v", version+extension)
			k.one(cache, "go/pkg/mod/cache/download/"+file, filepath.Join(downloads, file))
		}
	}
}
