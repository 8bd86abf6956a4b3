package config

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/parse"
	"foundry/network"
)

// GitKeys say how foundry talks to remotes.
type GitKeys struct {
	Git Git `yaml:"git" doc:"Transfers from and to git remotes."`
}

// Git holds the settings of git transfers.
type Git struct {
	Timeout Duration `yaml:"timeout" scope:"limit" finite:"true" default:"60s" min:"1s" doc:"How long a git transfer may stay silent before it is given up."`

	Read                RepositoryPatterns `yaml:"read" scope:"widens" doc:"Other repositories that a sandbox may fetch with your logins, as HOST/PATH patterns."`
	ProtectedBranches   NamePatterns       `yaml:"protected_branches" scope:"free" doc:"Branches that a sandbox may not push, beside the built-in ones."`
	UnprotectedBranches NamePatterns       `yaml:"unprotected_branches" scope:"widens" doc:"Branches that lose their built-in protection."`
	ProtectedPaths      NamePatterns       `yaml:"protected_paths" scope:"free" doc:"Paths that a sandbox's pushes may not change, beside the built-in ones."`
	UnprotectedPaths    NamePatterns       `yaml:"unprotected_paths" scope:"widens" doc:"Paths that lose their built-in protection."`
	MaxPushSize         Size               `yaml:"max_push_size" scope:"limit" default:"100m" min:"1k" doc:"The most that one push of a sandbox may carry. 0 is no limit."`
}

// NamePatterns are globs over names that have slashes, such as paths and branches.
type NamePatterns []string

// Validate refuses a glob that could never match.
func (n NamePatterns) Validate() error {
	for _, pattern := range n {
		if err := parse.CheckGlob(pattern); err != nil {
			return err
		}
		if strings.Trim(pattern, "./ ") == "" || !doublestar.ValidatePattern(pattern) || strings.HasPrefix(pattern, "!") {
			return fmt.Errorf("%q is not a pattern, such as deploy, hotfix/* or **/*.tf", pattern)
		}
	}
	return nil
}

// RepositoryPatterns are a host, written out, and a glob over its repositories' paths.
type RepositoryPatterns []string

// Validate checks both parts.
func (r RepositoryPatterns) Validate() error {
	for _, pattern := range r {
		host, path, _ := strings.Cut(pattern, "/")
		if _, err := network.ParseTarget(host, 443); err != nil || strings.HasPrefix(path, "/") || (NamePatterns{path}).Validate() != nil {
			return fmt.Errorf("%q is not HOST/PATH, such as github.com/acme/* or github.com/acme/lib", pattern)
		}
	}
	return nil
}
