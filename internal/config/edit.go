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

// target is what an edit changes: a key, or what the names below a map lead to.
type target struct {
	key   key
	below []string
}

func findTarget(path string) (target, error) {
	for _, k := range rootKey().leaves() {
		rest, isBelow := strings.CutPrefix(path, k.path+".")
		if !isBelow || k.kind() != reflect.Map {
			continue
		}
		to := target{k, []string{rest}}
		if to.holdsDocuments() {
			// The name of a variable or a label may have dots.
			to.below = strings.SplitN(rest, ".", 3)
			if len(to.below) == 3 && to.below[1] != "environment" && to.below[1] != "labels" {
				to.below = strings.Split(rest, ".")
			}
		}
		if slices.Contains(to.below, "") {
			return to, fault.New(fault.Usage, "%q lacks a name", path).
				Hint("write it like env.NAME or services.db.image")
		}
		return to, nil
	}
	k, err := findKey(path)
	return target{key: k}, err
}

func (t target) holdsDocuments() bool {
	return t.key.kind() == reflect.Map && t.key.item().isDocument()
}

// inDocument reports whether t is a part of a document, such as a service.
func (t target) inDocument() bool { return len(t.below) > 1 }

func (t target) isScalar() bool { return t.key.isScalar() || len(t.below) == 1 && !t.holdsDocuments() }

// scalar returns a value's node, with a number or a boolean unquoted where the key takes one.
func (t target) scalar(value string) *yaml.Node {
	node := textNode(value)
	if t.inDocument() && isJSONLiteral(value) || t.key.isScalar() && t.key.kind() != reflect.String {
		node.Tag = ""
	}
	// The library writes some text of several lines in a way that it can't read.
	if strings.Contains(value, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
