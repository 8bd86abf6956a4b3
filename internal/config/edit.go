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
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
	"foundry/state"
)

// Editor changes the user's config file. It keeps comments, replaces the file
// atomically under a lock, and leaves a symlink to it in place.
type Editor struct {
	Home state.Home
	// Path is state.ConfigFile's. The file need not exist.
	Path string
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
	return &source{layer: User, name: e.Path, dir: filepath.Dir(e.Path), home: "~"}
}

// change puts node at k, or at the names below it.
func (e Editor) change(ctx context.Context, k key, node *yaml.Node, below ...string) error {
	whole := node
	for _, name := range slices.Backward(below) {
		whole = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode(name), whole}}
	}
	argument := e.source()
	argument.name = "can't save that"
	added, err := argument.settings(whole, k)
	if err != nil {
		return fault.New(fault.Usage, "%w", err)
	}
	return state.WithLock(ctx, e.Home.Lock("config", "user"), nil, func() error {
		target, err := state.RealPath(e.Path)
		if err != nil {
			return err
		}
		old, err := ReadFile(target)
		if err != nil {
			return err
		}
		want, err := e.values(old)
		if err != nil {
			return err
		}
		if value, ok := want[added[0].id()]; ok && value == added[0].shown.Value {
			return nil
		}
		want[added[0].id()] = added[0].shown.Value
		candidates, err := e.source().rewrite(old, append(strings.Split(k.path, "."), below...), node)
		if err != nil {
			return err
		}
		// Through an anchor, one edit can change other keys too, such as a credential's hosts.
		for _, data := range candidates {
			got, err := e.values(data)
			if len(below) > 1 {
				// The setting is the whole service, of which the argument is only a part.
				want[added[0].id()] = got[added[0].id()]
			}
			if err == nil && maps.Equal(got, want) {
				return replaceFile(target, data)
			}
		}
		return fault.New(fault.Config, "can't change %s in %s without changing another key", k.path, e.Path).
			Hint("it shares a YAML anchor; edit the file by hand")
	})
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

func replaceFile(path string, data []byte) error {
	mode := fs.FileMode(0o600)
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
