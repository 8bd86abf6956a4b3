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

// SandboxKeys say what a sandbox is made of.
type SandboxKeys struct {
	Image     string    `yaml:"image" scope:"free" pattern:"^[A-Za-z0-9][A-Za-z0-9_./:@-]*$" example:"my/image:tag" doc:"The sandbox's image. Unset, foundry builds its default image."`
	Build     Build     `yaml:"build" doc:"How the default image is built."`
	Env       Variables `yaml:"env" scope:"free" secret:"true" doc:"Variables in the sandbox, from name to value. Values are taken as written."`
	Mounts    Mounts    `yaml:"mounts" scope:"widens" doc:"Host paths to mount, each SOURCE:TARGET, then :ro or :rw if wanted."`
	Copies    Copies    `yaml:"copies" scope:"widens" doc:"Host paths to copy in, each SOURCE or SOURCE:TARGET."`
	Include   Globs     `yaml:"include" scope:"widens" layers:"user,local" doc:"Globs of a local source's ignored files to copy in."`
	Workdir   string    `yaml:"workdir" scope:"free" doc:"The folder that commands start in, relative to the workspace."`
	Resources Resources `yaml:"resources" doc:"Limits on each sandbox."`
}

// Build says how the default image is built.
type Build struct {
	BaseImage string `yaml:"base_image" scope:"user" pattern:"^[A-Za-z0-9][A-Za-z0-9_./:@-]*$" example:"debian:stable-slim" doc:"The image that the default image is built on."`
	Network   string `yaml:"network" scope:"user" pattern:"^[A-Za-z0-9][A-Za-z0-9_.-]*$" example:"host" doc:"The Docker network that builds use, such as host."`
}

// Resources limit a sandbox. Zero is no limit.
type Resources struct {
	Memory Size    `yaml:"memory" scope:"limit" default:"8g" min:"6m" doc:"The most memory that a sandbox may use. 0 is no limit."`
	CPUs   float64 `yaml:"cpus" scope:"limit" default:"0" min:"0.01" doc:"The most CPUs that a sandbox may use. 0 is no limit."`
	PIDs   int64   `yaml:"pids" scope:"limit" default:"8192" min:"32" doc:"The most processes and threads in a sandbox. 0 is no limit."`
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

// Mounts are spelled for hostpath.ParseMount, with absolute sources.
type Mounts []string

// Validate checks the spelling. A source need only exist once it is used.
func (m Mounts) Validate() error {
	for _, spec := range m {
		if err := hostpath.CheckMountSyntax(spec); err != nil {
			return err
		}
	}
	return nil
}

var mountParts = regexp.MustCompile(`(?s)^(.+?)(:[^:]+(?::r[ow])?)$`)

func (m Mounts) makeAbsolute(a *hostPaths) {
	for i, spec := range m {
		parts := mountParts.FindStringSubmatch(spec)
		m[i] = a.absolute(parts[1]) + parts[2]
	}
}

// Copies are spelled for hostpath.ParseCopy, with absolute sources.
type Copies []string

// Validate checks that each copy has a source.
func (c Copies) Validate() error {
	if slices.ContainsFunc(c, func(spec string) bool { return spec == "" || spec[0] == ':' }) {
		return errors.New("a copy needs a source: write SOURCE or SOURCE:TARGET")
	}
	return nil
}

func (c Copies) makeAbsolute(a *hostPaths) {
	for i, spec := range c {
		// Only the disk tells whether a colon is part of the source, so refer to both readings.
		c[i] = a.absolute(spec)
		if colon := strings.LastIndexByte(spec, ':'); colon > 0 {
			c[i] = a.absolute(spec[:colon]) + spec[colon:]
		}
	}
}

// Globs are doublestar patterns, relative to a repository's top.
type Globs []string

// Validate checks that each glob is well formed and stays in the repository.
func (g Globs) Validate() error {
	for _, glob := range g {
		if glob == "" || !doublestar.ValidatePattern(glob) || path.IsAbs(glob) || slices.Contains(strings.Split(glob, "/"), "..") {
			return fmt.Errorf("%q is not a glob inside the repository, such as .env or **/*.local", glob)
		}
	}
	return nil
}
