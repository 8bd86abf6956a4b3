package config

import (
	"fmt"
	"regexp"

	"foundry/internal/hostpath"
)

// Package names a system package.
type Package string

var packageName = regexp.MustCompile(`^[A-Za-z0-9][\w.+-]*[A-Za-z0-9+](:[a-z0-9]+)?(=[\w.+:~-]*[\w~])?$`)

// Validate keeps a name from being read as an option. To apt, a final dash means "remove".
func (p Package) Validate() error {
	if !packageName.MatchString(string(p)) {
		return fmt.Errorf("%q is not a package: write NAME or NAME=VERSION, one to an item", string(p))
	}
	return nil
}

// Volume is a folder of the sandbox, from the top of the workspace if it is relative.
type Volume string

// Validate refuses a folder that the sandbox needs for itself.
func (v Volume) Validate() error { return hostpath.CheckMountSyntax("volume:" + string(v) + ":rw") }

// Service is a compose service as JSON, which compose-go checks when it is used.
type Service string

func (Service) isDocument() {}
