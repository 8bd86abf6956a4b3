package config

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/parse"
	"foundry/network"
)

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
