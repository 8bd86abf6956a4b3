package config

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"foundry/internal/fault"
)

// PackageFiles are the settings files of a folder below a repository's top.
type PackageFiles struct {
	// Folder is from the top.
	Folder  string `json:"folder"`
	Project []byte `json:"content"`
	Local   []byte `json:"-"`
}

const maxNestedPackages = 16

// PackageFolders lists the folders from below the top down to folder that have settings, the outermost first.
func PackageFolders(folder string, hasSettings func(folder string) bool) (found []string, err error) {
	for dir := path.Clean(folder); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if hasSettings(dir) {
			found = slices.Insert(found, 0, dir)
		}
	}
	if len(found) > maxNestedPackages {
		return nil, fault.New(fault.Config, "more than %d folders above %.80s have a %s",
			maxNestedPackages, folder, ProjectFile)
	}
	return found, nil
}

// relocate makes a path that a package's file has written start at the repository's top, as all others do.
func (s *source) relocate(value reflect.Value, k key) {
	if value.Kind() == reflect.Slice {
		value = value.Index(0)
	}
	switch {
	case value.Type() == reflect.TypeFor[Permission]():
		permission, _ := reflect.TypeAssert[*Permission](value.Addr())
		permission.folder = s.folder
	case k.path == "git.protected_paths":
		value.SetString(globBelow(s.folder, "./"+value.String()))
	case k.typ == reflect.TypeFor[Paths](), k.typ == reflect.TypeFor[Globs]():
		value.SetString(globBelow(s.folder, value.String()))
	case k.path == "volumes":
		value.SetString(below(s.folder, value.String()))
	}
}

func below(folder, name string) string {
	if folder == "" || !isRelative(name) {
		return name
	}
	joined := path.Join(folder, name)
	if strings.HasPrefix(joined, "~") {
		return "./" + joined
	}
	return joined
}

func globBelow(folder, glob string) string {
	if strings.ContainsAny(folder, "*?[{") {
		literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
		folder = literal.Replace(folder)
	}
	return below(folder, glob)
}

// overrule takes out what a package's files would loosen of the rules around them. No trust brings that back.
func (l *Layers) overrule() {
	var kept []setting
	latest := map[string]setting{}
	for _, s := range l.settings {
		outer, stated := latest[s.id()]
		stated = stated && outer.folder != s.folder
		switch {
		case s.folder != "" && s.key.path == "workdir": // That key has chosen the package.
			continue
		case s.folder == "" || !s.withheld:
		case stated && outer.shown.Value == s.shown.Value:
			continue
		case s.isException() || stated && s.loosens(outer):
			l.overruled = append(l.overruled, s.public())
			continue
		}
		if kept = append(kept, s); s.shown.Layer.inRepository() {
			latest[s.id()] = s
		}
	}
	l.settings = kept
}

func (s setting) loosens(outer setting) bool {
	turnsOff := s.decoded.Kind() == reflect.Bool && !s.decoded.Bool()
	return !turnsOff && s.key.widens(s.decoded, outer.decoded)
}

// isException reports whether the setting's job is to lift a rule.
func (s setting) isException() bool {
	if allowed, ok := reflect.TypeAssert[AllowPermissions](s.decoded); ok {
		return allowed[0].kind == readsFiles
	}
	exceptions := []string{"filesystem.allow_read", "git.unprotected_branches", "git.unprotected_paths"}
	return slices.Contains(exceptions, s.key.path)
}
