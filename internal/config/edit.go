package config

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
	"foundry/state"
)

// Editor changes a config file. It keeps the lines that it needn't change, replaces the
// file atomically under a lock, and leaves a symlink to the user's own file in place.
type Editor struct {
	Home state.Home
	// Path is state.ConfigFile's, or with Project that of a ProjectFile. The file need not exist.
	Path    string
	Project bool
}

// Add appends item to a list such as network.allow or services.db.ports, unless it is there already.
func (e Editor) Add(ctx context.Context, path, item string) error {
	to, err := findTarget(path)
	if err != nil {
		return err
	}
	if !to.key.isScalarList() && !to.inDocument() {
		return fault.New(fault.Usage, "%s is not a list of single values", path).Hint("edit %s", e.Path)
	}
	node := textNode(item)
	if to.inDocument() {
		node = to.scalar(item)
	}
	return e.change(ctx, to.key, &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}, to.below...)
}

// Set gives a value to a scalar key such as network.mode, or to one below a map, such as env.NAME.
func (e Editor) Set(ctx context.Context, path, value string) error {
	to, err := findTarget(path)
	if err != nil {
		return err
	}
	if !to.isScalar() && !to.inDocument() {
		hint := "edit " + e.Path
		if to.key.kind() == reflect.Map {
			hint = "set " + path + ".NAME, or " + hint
		}
		return fault.New(fault.Usage, "%s holds more than a single value", path).Hint("%s", hint)
	}
	return e.change(ctx, to.key, to.scalar(value), to.below...)
}

func (e Editor) source() *source {
	s := &source{layer: User, name: e.Path, dir: filepath.Dir(e.Path), home: "~"}
	if e.Project {
		s.layer = Project
	}
	return s
}

// argument reads what the user has given for k.
func (e Editor) argument(node *yaml.Node, k key) ([]setting, error) {
	given := e.source()
	given.name = "can't save that"
	settings, err := given.settings(node, k)
	if err != nil {
		return nil, fault.New(fault.Usage, "%w", err)
	}
	return settings, nil
}

// change puts node at k, or at the names below it.
func (e Editor) change(ctx context.Context, k key, node *yaml.Node, below ...string) error {
	if !k.allowedIn(e.source().layer) {
		return fault.New(fault.Usage, "%s can't be set in a project's file", k.path).
			Hint("leave out --project to set it in your own")
	}
	whole := node
	for _, name := range slices.Backward(below) {
		whole = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode(name), whole}}
	}
	added, err := e.argument(whole, k)
	if err != nil {
		return err
	}
	to := target{k, below}
	return e.edit(ctx, to, func(top *yaml.Node, values map[string]string) (bool, error) {
		if value, ok := values[added[0].id()]; ok && value == added[0].shown.Value {
			return false, nil
		}
		values[added[0].id()] = added[0].shown.Value
		return true, e.source().put(top, to.names(), node)
	})
}

// An editFunc changes both a file's top mapping and its values, and reports whether there was anything to do.
type editFunc func(top *yaml.Node, values map[string]string) (bool, error)

// edit saves the changed file only if that has exactly the values that change wants.
func (e Editor) edit(ctx context.Context, to target, change editFunc) error {
	return state.WithLock(ctx, e.Home.Lock("config", "user"), nil, func() error {
		file, err := e.realPath()
		if err != nil {
			return err
		}
		old, err := ReadFile(file)
		if err != nil {
			return err
		}
		want, err := e.values(old)
		if err != nil {
			return err
		}
		versions, err := e.source().rewrite(old, func(top *yaml.Node) (bool, error) { return change(top, want) })
		if err != nil || len(versions) == 0 {
			return err
		}
		// Through an anchor, one edit can change other keys too, such as a credential's hosts.
		for _, data := range versions {
			got, err := e.values(data)
			if to.inDocument() {
				// The setting is the whole service, of which the target is only a part.
				delete(want, to.key.path+"."+to.below[0])
				delete(got, to.key.path+"."+to.below[0])
			}
			if err == nil && maps.Equal(got, want) {
				return e.replace(file, data)
			}
		}
		return fault.New(fault.Config, "can't change %s in %s without changing another key", to.key.path, e.Path).
			Hint("it shares a YAML anchor; edit the file by hand")
	})
}

// realPath follows no symlink of a repository's, which could lead to any of the user's files.
func (e Editor) realPath() (string, error) {
	if !e.Project {
		return state.RealPath(e.Path)
	}
	if info, err := os.Lstat(e.Path); err == nil && !info.Mode().IsRegular() {
		return "", fault.New(fault.Config, "%s is not a plain file", e.Path).Hint("replace it with one")
	}
	return e.Path, nil
}

// values maps the id of each setting in a file to its value.
func (e Editor) values(data []byte) (map[string]string, error) {
	settings, err := e.source().file(data)
	values := map[string]string{}
	for _, s := range settings {
		values[s.id()] = s.shown.Value
	}
	return values, err
}

func (e Editor) replace(path string, data []byte) error {
	mode := fs.FileMode(0o600)
	if e.Project {
		mode = 0o644
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	case err != nil:
	case !info.Mode().IsRegular() || info.Mode()&0o200 == 0:
		return fault.New(fault.Config, "%s is not a writable file", path).
			Hint("change it wherever it is generated, or make it writable")
	default:
		mode = info.Mode().Perm()
	}
	if err != nil {
		return err
	}
	return state.WriteFile(path, data, mode)
}
