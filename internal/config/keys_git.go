package config

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/parse"
	"foundry/network"
)

// Git holds the settings of git transfers.
type Git struct {
	Timeout Duration `yaml:"timeout" scope:"limit" finite:"true" default:"60s" min:"1s"`

	Read                RepositoryPatterns `yaml:"read" scope:"widens"`
	ProtectedBranches   NamePatterns       `yaml:"protected_branches" scope:"free"`
	UnprotectedBranches NamePatterns       `yaml:"unprotected_branches" scope:"widens"`
	ProtectedPaths      NamePatterns       `yaml:"protected_paths" scope:"free"`
	UnprotectedPaths    NamePatterns       `yaml:"unprotected_paths" scope:"widens"`
	MaxPushSize         Size               `yaml:"max_push_size" scope:"limit" default:"100m" min:"1k"`
}

// NamePatterns are globs over names that have slashes, such as paths and branches.
type NamePatterns []string

// Validate refuses a glob that could never match.
func (n NamePatterns) Validate() error {
	for _, pattern := range n {
		if err := parse.CheckGlob(pattern); err != nil {
			return err
		}
		if strings.Trim(pattern, "./ ") == "" || !doublestar.ValidatePattern(pattern) || pattern[0] == '!' {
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
		_, err := network.ParseTarget(host, 443)
		if err != nil || strings.HasPrefix(path, "/") || (NamePatterns{path}).Validate() != nil {
			return fmt.Errorf("%q is not HOST/PATH, such as github.com/acme/* or github.com/acme/lib", pattern)
		}
	}
	return nil
}
