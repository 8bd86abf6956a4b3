package config

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/parse"
)

// Seatbelt holds the exceptions to the profile on macOS.
type Seatbelt struct {
	AllowTrustd bool `yaml:"allow_trustd" scope:"user" default:"false"`
}

// Filesystem holds the rules on the host's files.
type Filesystem struct {
	AllowWrite Paths `yaml:"allow_write" scope:"widens"`
	DenyWrite  Paths `yaml:"deny_write" scope:"free"`
	DenyRead   Paths `yaml:"deny_read" scope:"free"`
	AllowRead  Paths `yaml:"allow_read" scope:"widens"`
}

// Paths are paths and globs as they were written.
type Paths []string

// Validate checks the syntax.
func (p Paths) Validate() error {
	for _, path := range p {
		switch {
		case strings.TrimSpace(path) == "" || strings.ContainsRune(path, 0):
			return fmt.Errorf("%q is not a path, such as ~/.cache or secrets/*.pem", path)
		case strings.HasPrefix(path, "~") && path != "~" && !strings.HasPrefix(path, "~/"):
			return fmt.Errorf("%q names another user's home: write the whole path", path)
		case strings.HasPrefix(path, "$"):
			return fmt.Errorf("%q starts with a variable, and those are not expanded: write ~ or the whole path", path)
		case !doublestar.ValidatePattern(path):
			return fmt.Errorf(`%q is not a valid glob: close each [ and {, or put a \ before it`, path)
		}
		if err := parse.CheckGlob(path); err != nil {
			return err
		}
	}
	return nil
}

// PathRule is a path or glob, and the kind of file that holds it.
type PathRule struct {
	Text string
	// InRepository says that a relative path starts at the repository's top.
	InRepository bool
}

// PathRules are the rules on files from every key that can hold one.
type PathRules struct{ AllowWrite, DenyWrite, DenyRead, AllowRead []PathRule }

// PathRules gathers the filesystem keys, and the permissions on files.
func (r Result) PathRules() PathRules {
	f, p := r.Config.Filesystem, r.Config.Permissions
	rules := PathRules{
		r.paths("filesystem.allow_write", f.AllowWrite), r.paths("filesystem.deny_write", f.DenyWrite),
		r.paths("filesystem.deny_read", f.DenyRead), r.paths("filesystem.allow_read", f.AllowRead),
	}
	gather := func(key string, list []Permission, read, write *[]PathRule) {
		for i, inRepository := range r.origins(key) {
			to := map[permissionKind]*[]PathRule{readsFiles: read, writesFiles: write}[list[i].kind]
			for _, text := range list[i].paths(key != "permissions.allow") {
				*to = append(*to, PathRule{text, inRepository})
			}
		}
	}
	gather("permissions.allow", p.Allow, &rules.AllowRead, &rules.AllowWrite)
	gather("permissions.ask", p.Ask, &rules.DenyRead, &rules.DenyWrite)
	gather("permissions.deny", p.Deny, &rules.DenyRead, &rules.DenyWrite)
	return rules
}

func (r Result) paths(key string, texts Paths) (rules []PathRule) {
	for i, inRepository := range r.origins(key) {
		rules = append(rules, PathRule{texts[i], inRepository})
	}
	return rules
}

// origins tells for each item of a list whether a repository's file set it.
func (r Result) origins(key string) (inRepository []bool) {
	for _, value := range r.Values {
		if value.Key == key {
			inRepository = append(inRepository, value.Layer.inRepository())
		}
	}
	return inRepository
}
