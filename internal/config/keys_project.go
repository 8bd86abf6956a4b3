package config

import (
	"encoding/json"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"foundry/internal/hostpath"
)

// ProjectKeys say what a project needs before its tests can run.
type ProjectKeys struct {
	Packages []Package          `yaml:"packages" scope:"widens" doc:"System packages to add to the image, each NAME or NAME=VERSION."`
	Setup    []string           `yaml:"setup" scope:"free" doc:"Shell commands that run once in a new sandbox, in order."`
	Volumes  []Volume           `yaml:"volumes" scope:"free" doc:"Folders of the sandbox to keep on the engine's disk, such as node_modules."`
	Services map[string]Service `yaml:"services" scope:"free" secret:"true" doc:"Containers that run beside the sandbox, each written as in a compose file."`
}

// Package names a system package.
type Package string

// Validate keeps a name from being read as an option. To apt, a final dash means "remove".
func (p Package) Validate() error {
	if !regexp.MustCompile(`^[A-Za-z0-9][\w.+-]*[A-Za-z0-9+](:[a-z0-9]+)?(=[\w.+:~-]*[\w~])?$`).MatchString(string(p)) {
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

func (s *source) decodeService(node *yaml.Node, k key) (Service, error) {
	if node.Kind != yaml.MappingNode {
		return "", s.wrongShape(node, k, "`name: value` pairs")
	}
	var settings map[string]any
	if err := node.Decode(&settings); err != nil {
		return "", s.locate(node, k, err)
	}
	text, err := json.Marshal(settings)
	return Service(text), s.locate(node, k, err)
}
