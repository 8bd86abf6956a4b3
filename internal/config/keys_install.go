package config

import (
	"encoding/json"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Install is InstallAuto, InstallNone, or a list of commands as JSON. Unlike other lists, it replaces an earlier
// layer's as a whole.
type Install string

// The words that Install may be.
const (
	InstallAuto Install = "auto"
	InstallNone Install = "none"
)

// Commands returns the list, and nothing for a word.
func (i Install) Commands() (commands []string) {
	if json.Unmarshal([]byte(i), &commands) != nil {
		return nil
	}
	return commands
}

// takesCommands reports whether the key is an Install or a CommandLine, which have two shapes.
func (k key) takesCommands() bool {
	return k.typ == reflect.TypeFor[Install]() || k.typ == reflect.TypeFor[CommandLine]()
}

// commandList describes the key in the shape of a list.
func (k key) commandList() key {
	return key{name: k.name, path: k.path, typ: reflect.TypeFor[[]string]()}
}

func (s *source) decodeCommands(node *yaml.Node, k key, value reflect.Value) error {
	list, err := s.decode(node, k.commandList())
	if err != nil {
		return err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // `config` shows the text, && included.
	err = encoder.Encode(list.Interface())
	value.SetString(strings.TrimSpace(text.String()))
	return err
}

// Cache bounds what prune leaves of the cached installs and tools.
type Cache struct {
	Keep    Duration `yaml:"keep" scope:"user" default:"30d"`
	MaxSize Size     `yaml:"max_size" scope:"user" default:"20g"`
}
