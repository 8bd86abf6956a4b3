// Package devcontainer reads a repository's devcontainer.json, and the label in which an image keeps the like.
// It runs nothing, never sees the host's environment, and reads files only through a fileset.Set.
package devcontainer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/image/features"
	"foundry/internal/image/imagebuild"
	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// Spec is what foundry takes from a devcontainer.json. Its paths are from the repository's top.
type Spec struct {
	File  string
	Image string
	Build *imagebuild.Recipe

	ComposeFiles []string
	Service      string
	RunServices  []string

	// Features is nil if there are none, or if FeaturesProblem says why they can't be read.
	Features        *features.Recipe
	FeaturesProblem error

	ContainerUser, RemoteUser, UserEnvProbe string

	// WorkspaceFolder is where the file expects the repository, or "".
	WorkspaceFolder string
	ContainerEnv    map[string]string
	// RemoteEnv has nil for a variable that it takes away.
	RemoteEnv       map[string]*string
	Ports           []Port
	PortsAttributes PortsAttributes
	Volumes         []Volume
	// Create runs once, and Start at every start.
	Create, Start []Stage

	// Refused are the keys that would weaken the sandbox, and Ignored the others that have no effect.
	Refused, Ignored []string
	// Rewritten is what it gets in another way than it asked.
	Rewritten []string
	// Unset are the host's variables that the file refers to, and that have no value.
	Unset []string
}

// Volume is a volume that the dev container mounts.
type Volume struct{ Name, Target string }

// Stage is commands that run side by side. It is stored.
type Stage []Command

// Command is a program with its arguments.
type Command struct {
	// Label names it in messages.
	Label string   `json:"label"`
	Args  []string `json:"args"`
	// Dir is the folder that it runs in, or "" for the sandbox's working folder.
	Dir string `json:"dir,omitempty"`
	// Optional makes its failure a warning.
	Optional bool `json:"optional,omitempty"`
}

// Find lists the repository's files, the one to use first.
func Find(set fileset.Set) (found []string, err error) {
	inFolder, err := set.Names(".devcontainer")
	atTop, topErr := set.Names(".devcontainer.json")
	names := slices.Concat(inFolder, atTop)
	patterns := []string{".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/*/devcontainer.json"}
	for _, pattern := range patterns {
		for _, name := range names {
			if matched, _ := path.Match(pattern, name); matched {
				found = append(found, name)
			}
		}
	}
	return found, errors.Join(err, topErr)
}

// Load reads one of the files that Find listed.
func Load(ctx context.Context, set fileset.Set, file string, variables Variables) (*Spec, error) {
	text, err := fileset.ReadText(ctx, set, file)
	if err != nil {
		return nil, fault.New(fault.Config, "%w", err)
	}
	spec, err := parse.Run(ctx, func(ctx context.Context) (*Spec, error) {
		r := &reader{Spec: Spec{File: file}, set: set, variables: variables, unset: map[string]bool{}}
		err := r.read(ctx, text)
		r.Unset = slices.Sorted(maps.Keys(r.unset))
		return &r.Spec, cmp.Or(r.budget.Err(), err)
	})
	if err != nil {
		return nil, fault.New(fault.Config, "%s: %w", file, err)
	}
	return spec, nil
}

type object map[string]json.RawMessage

type reader struct {
	Spec
	set       fileset.Set
	variables Variables
	unset     map[string]bool
	budget    parse.Budget
}

func (r *reader) read(ctx context.Context, text []byte) error {
	if strings.TrimSpace(string(text)) == "" {
		return errors.New("it is empty")
	}
	top, err := parse.JSON(text)
	if err != nil {
		return err
	}
	var keys object
	if json.Unmarshal(top.Pack(), &keys) != nil {
		return errors.New("it needs an object, in { and }")
	}
	return r.readKeys(ctx, keys)
}

func (r *reader) readKeys(ctx context.Context, keys object) error {
	var build buildKeys
	var otherPorts *PortAttributes
	var ports, appPorts, runArgs list[scalar]
	var files list[string]
	var mounts list[mount]
	var containerEnv, remoteEnv map[string]*scalar
	var onCreate, updateContent, postCreate, postStart lifecycle
	later := func(json.RawMessage) error { return nil }
	err := r.each(keys, "", fields{
		"image":                into(&r.Image, "text"),
		"dockerFile":           into(&build.dockerfile, "text"),
		"context":              into(&build.context, "text"),
		"build":                func(raw json.RawMessage) error { return r.readBuild(raw, &build) },
		"dockerComposeFile":    into(&files, "a path or a list of paths"),
		"service":              into(&r.Service, "text"),
		"runServices":          into((*list[string])(&r.RunServices), "a list of names"),
		"workspaceFolder":      into(&r.WorkspaceFolder, "text"),
		"mounts":               into(&mounts, "a list of mounts"),
		"containerEnv":         into(&containerEnv, wantPairs),
		"remoteEnv":            into(&remoteEnv, wantPairs),
		"runArgs":              into(&runArgs, "a list of options"),
		"forwardPorts":         into(&ports, "a list of ports"),
		"appPort":              into(&appPorts, "a port or a list of ports"),
		"onCreateCommand":      into(&onCreate, wantCommand),
		"updateContentCommand": into(&updateContent, wantCommand),
		"postCreateCommand":    into(&postCreate, wantCommand),
		"postStartCommand":     into(&postStart, wantCommand),
		"containerUser":        orIgnored(r, "containerUser", &r.ContainerUser, "text"),
		"remoteUser":           orIgnored(r, "remoteUser", &r.RemoteUser, "text"),
		"userEnvProbe":         orIgnored(r, "userEnvProbe", &r.UserEnvProbe, "text"),
		"portsAttributes":      orIgnored(r, "portsAttributes", &r.PortsAttributes, "an object for each port"),
		"otherPortsAttributes": orIgnored(r, "otherPortsAttributes", &otherPorts, "an object"),
		"features":             later, "overrideFeatureInstallOrder": later,
	})
	if err != nil {
		return err
	}
	r.Image, r.WorkspaceFolder = r.expand(r.Image), r.expand(r.WorkspaceFolder)
	r.ContainerUser, r.RemoteUser = r.expand(r.ContainerUser), r.expand(r.RemoteUser)
	r.Features, r.FeaturesProblem = r.readFeatures(ctx, keys["features"], keys["overrideFeatureInstallOrder"])
	if otherPorts != nil {
		all := PortsAttributes{"": *otherPorts}
		maps.Copy(all, r.PortsAttributes)
		r.PortsAttributes = all
	}
	r.ContainerEnv, r.RemoteEnv = r.pairs(containerEnv), map[string]*string{}
	for name, value := range remoteEnv {
		if r.RemoteEnv[name] = nil; value != nil {
			r.RemoteEnv[name] = new(r.expand(string(*value)))
		}
	}
	r.Create = slices.Concat(r.stage("onCreateCommand", onCreate), r.stage("updateContentCommand", updateContent),
		r.stage("postCreateCommand", postCreate))
	r.Start = r.stage("postStartCommand", postStart)
	r.addMounts(mounts)
	return cmp.Or(r.addForwardPorts(ports), r.addAppPorts(appPorts), r.addBuild(build), r.addComposeFiles(files),
		r.addRunArgs(ctx, runArgs))
}

const refusedKeys = "privileged initializeCommand capAdd securityOpt workspaceMount secrets build.options"

// fields are the readers of an object's keys.
type fields map[string]func(json.RawMessage) error

// each reads the known keys, and sorts the rest into Refused and Ignored.
func (r *reader) each(keys object, prefix string, known fields) error {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		name, raw := prefix+key, keys[key]
		switch read := known[key]; {
		case read != nil:
			if err := read(raw); err != nil {
				return fmt.Errorf("%s %w", key, err)
			}
		case key == "name", key == "$schema", isEmpty(raw):
		case slices.Contains(strings.Fields(refusedKeys), name):
			r.Refused = append(r.Refused, name)
		default:
			r.Ignored = append(r.Ignored, name)
		}
	}
	return nil
}

// resolve returns the name of a file that the spec refers to.
func (r *reader) resolve(key, spelling string) (string, error) {
	name, inside := fileset.Resolve(r.set, path.Dir(r.File), r.expand(spelling))
	if !inside {
		return "", fmt.Errorf("%s leads out of the repository, to %q", key, spelling)
	}
	return name, nil
}

func (r *reader) addComposeFiles(files []string) error {
	for _, file := range files {
		name, err := r.resolve("dockerComposeFile", file)
		if err != nil {
			return err
		}
		r.ComposeFiles = append(r.ComposeFiles, name)
	}
	if len(files) > 0 && r.Service == "" {
		return errors.New(`dockerComposeFile needs "service", the name of the service to work in`)
	}
	return nil
}
