package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/hostpath"
)

// Build says how the default image is built.
type Build struct {
	BaseImage string `yaml:"base_image" scope:"user" pattern:"^[A-Za-z0-9][\\w./:@-]*$" example:"debian:stable-slim"`
	Network   string `yaml:"network" scope:"user" pattern:"^[A-Za-z0-9][\\w.-]*$" example:"host"`
}

// Resources limit a sandbox. Zero is no limit.
type Resources struct {
	Memory Size    `yaml:"memory" scope:"limit" default:"8g" min:"6m"`
	CPUs   float64 `yaml:"cpus" scope:"limit" default:"0" min:"0.01"`
	PIDs   int64   `yaml:"pids" scope:"limit" default:"8192" min:"32"`
}

// Variables maps names to values.
type Variables map[string]string

// Validate checks the names, and never quotes a value.
func (v Variables) Validate() error {
	for name, value := range v {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == '=' || r > '~' }) {
			return errors.New("a variable's name is printable ASCII without spaces or =; write `NAME: value`")
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("the value of %s holds a NUL", name)
		}
	}
	return nil
}

// Mounts are written for hostpath.ParseMount, with absolute sources.
type Mounts []string

// Validate checks the syntax. A source need only exist once it is used.
func (m Mounts) Validate() error {
	for _, spec := range m {
		if err := hostpath.CheckMountSyntax(spec); err != nil {
			return err
		}
	}
	return nil
}

var mountParts = regexp.MustCompile(`(?s)^(.+?)(:[^:]+(?::r[ow])?)$`)

func (m Mounts) makeAbsolute(h *hostPaths) {
	for i, spec := range m {
		parts := mountParts.FindStringSubmatch(spec)
		m[i] = h.absolute(parts[1]) + parts[2]
	}
}

// Copies are written for hostpath.ParseCopy, with absolute sources.
type Copies []string

// Validate checks that each copy has a source.
func (c Copies) Validate() error {
	if slices.ContainsFunc(c, func(spec string) bool { return spec == "" || spec[0] == ':' }) {
		return errors.New("a copy needs a source: write SOURCE or SOURCE:TARGET")
	}
	return nil
}

func (c Copies) makeAbsolute(h *hostPaths) {
	for i, spec := range c {
		// Only the disk tells whether a colon is part of the source, so refer to both readings.
		c[i] = h.absolute(spec)
		if colon := strings.LastIndexByte(spec, ':'); colon > 0 {
			c[i] = h.absolute(spec[:colon]) + spec[colon:]
		}
	}
}

// Globs are doublestar patterns, relative to a repository's top.
type Globs []string

// Validate checks that each glob is well formed and stays in the repository.
func (g Globs) Validate() error {
	for _, glob := range g {
		leaves := path.IsAbs(glob) || slices.Contains(strings.Split(glob, "/"), "..")
		if glob == "" || !doublestar.ValidatePattern(glob) || leaves {
			return fmt.Errorf("%q is not a glob inside the repository, such as .env or **/*.local", glob)
		}
	}
	return nil
}

// Trash holds the settings of the trash.
type Trash struct {
	Keep Duration `yaml:"keep" scope:"user" default:"14d"`
}

// Checkpoints holds the settings of automatic checkpoints.
type Checkpoints struct {
	Every Duration `yaml:"every" scope:"user" default:"5m"`
	Keep  int64    `yaml:"keep" scope:"user" default:"12" min:"1"`
}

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
