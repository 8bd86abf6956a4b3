// Package config reads foundry's layered settings, and withholds what a repository asks for until the user
// trusts it. It runs no program and knows nothing of git: a caller hands it a commit's files.
//
// A key is one tagged field of Config or of a section, with a sentence in descriptions.yaml. Decoding,
// variables, trust, the JSON Schema and the manual's table all follow from the tags:
//
//	yaml     the key's name; a struct without a scope is a section of keys
//	scope    what a repository's files may do with it: see the scope constants
//	layers   the files that may set it, if not all of them, such as "user,local"
//	default  the built-in value, spelled as in a FOUNDRY_ variable
//	enum     the valid words, the widest first
//	pattern  a regular expression for valid text, with an example tag
//	min      the least valid number
//	finite   "true" if a limit can't be turned off with 0
//	secret   "true" if the value is never shown
//
// A value's type may have UnmarshalText and Validate methods, or be a document. A key's type may also be a
// pathHolder, identified, redactor or widener. Those see one item of a list or map at a time.
//
// `go test ./internal/config -update` rewrites the schema and the table.
package config

// Config holds the settings that result from all layers.
type Config struct {
	Image     string    `yaml:"image" scope:"free" pattern:"^[A-Za-z0-9][\\w./:@-]*$" example:"my/image:tag"`
	Build     Build     `yaml:"build"`
	Env       Variables `yaml:"env" scope:"free" secret:"true"`
	Mounts    Mounts    `yaml:"mounts" scope:"widens"`
	Copies    Copies    `yaml:"copies" scope:"widens"`
	Include   Globs     `yaml:"include" scope:"widens" layers:"user,local"`
	Workdir   string    `yaml:"workdir" scope:"free"`
	Root      Root      `yaml:"root" scope:"tighten" enum:"writable,read-only" default:"writable"`
	Files     Files     `yaml:"files" scope:"user" enum:"shared,volume"`
	Resources Resources `yaml:"resources"`

	Runtime string `yaml:"runtime" scope:"user" pattern:"^[A-Za-z0-9][\\w.-]*$" example:"runsc"`
	Engine  Engine `yaml:"engine"`

	Backend    Backend    `yaml:"backend" scope:"user" enum:"docker,kubernetes" default:"docker"`
	Kubernetes Kubernetes `yaml:"kubernetes"`

	Tools    Tools              `yaml:"tools" scope:"free"`
	Packages []Package          `yaml:"packages" scope:"widens"`
	Setup    []string           `yaml:"setup" scope:"free"`
	Volumes  []Volume           `yaml:"volumes" scope:"free"`
	Services map[string]Service `yaml:"services" scope:"add" secret:"true"`

	Install       Install `yaml:"install" scope:"free" enum:"auto,none" default:"auto"`
	InstallInputs Globs   `yaml:"install_inputs" scope:"free"`
	Cache         Cache   `yaml:"cache"`

	Network     Network     `yaml:"network"`
	Gateway     Gateway     `yaml:"gateway"`
	Credentials Credentials `yaml:"credentials" scope:"widens"`
	GitHub      GitHub      `yaml:"github"`
	Budget      Budget      `yaml:"budget"`
	Agents      Agents      `yaml:"agents"`
	Git         Git         `yaml:"git"`
	Checkpoints Checkpoints `yaml:"checkpoints"`
	Trash       Trash       `yaml:"trash"`
	Notify      Notify      `yaml:"notify"`

	Filesystem  Filesystem  `yaml:"filesystem"`
	Permissions Permissions `yaml:"permissions"`
	Seatbelt    Seatbelt    `yaml:"seatbelt"`
	Commands    Commands    `yaml:"commands" scope:"item"`
	Approval    Approval    `yaml:"approval"`
	MCP         MCP         `yaml:"mcp"`
}

// Layer names where a value came from.
type Layer string

// The layers, in order. A later one wins.
const (
	BuiltIn     Layer = "built-in"
	User        Layer = "user"
	Project     Layer = "project"
	Local       Layer = "local"
	Environment Layer = "environment"
)

// The names of a repository's files, at its top.
const (
	ProjectFile = ".foundry.yaml"
	LocalFile   = ".foundry.local.yaml"
)

func (l Layer) inRepository() bool { return l == Project || l == Local }

// validator checks a value once it is decoded.
type validator interface{ Validate() error }

// document is a mapping whose shape only another library knows. It is kept as JSON, in a string.
type document interface{ isDocument() }

// pathHolder makes its host paths absolute, in place, and thereby ties trust to the files that they name.
type pathHolder interface{ makeAbsolute(*hostPaths) }

// identified is a list whose item replaces an earlier one with the same identity.
type identified interface{ identity() string }

// redactor shows itself without the parts that could be secret.
type redactor interface{ redacted() string }

// widener has scopeItem, and says whether its item widens access.
type widener interface{ widens() bool }
