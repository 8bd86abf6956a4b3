// Package config reads foundry's layered settings, and withholds what a
// repository asks for until the user trusts it. It is not an API.
//
// A key is one tagged field of a topic's struct. Decoding, variables, trust,
// the JSON Schema and the manual's table all follow from the tags:
//
//	yaml     the key's name; a struct without a scope is a section of keys
//	doc      one sentence for the manual and for editors
//	scope    what a repository's files may do with it: see the scope constants
//	layers   the files that may set it, if not all of them, such as "user,local"
//	default  the built-in value, spelled as in a FOUNDRY_ variable
//	enum     the valid words, the widest first
//	pattern  a regular expression for valid text, with an example tag
//	min      the least valid number
//	finite   "true" if a limit can't be turned off with 0
//	secret   "true" if the value is never shown
//
// A value's type may have UnmarshalText and Validate methods. A key's type may
// also be anchored, identified, redactor or widener. Those see one item of a
// list or map at a time.
//
// `go test ./internal/config -update` rewrites the schema and the table.
package config

// Config holds the settings that result from all layers.
type Config struct {
	SandboxKeys    `yaml:",inline"`
	ProjectKeys    `yaml:",inline"`
	NetworkKeys    `yaml:",inline"`
	AccessKeys     `yaml:",inline"`
	GitKeys        `yaml:",inline"`
	CheckpointKeys `yaml:",inline"`
	LifecycleKeys  `yaml:",inline"`
	RunKeys        `yaml:",inline"`
	CommandKeys    `yaml:",inline"`
	MCPKeys        `yaml:",inline"`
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

// pathHolder holds host paths. anchor makes them absolute, in place, and thereby
// ties trust to the files that they name.
type pathHolder interface{ makeAbsolute(*hostPaths) }

// identified is a list whose item replaces an earlier one with the same identity.
type identified interface{ identity() string }

// redactor shows itself without the parts that could be secret.
type redactor interface{ redacted() string }

// widener has scopeItem, and says whether its item widens access.
type widener interface{ widens() bool }
