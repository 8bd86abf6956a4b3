package config

import (
	"context"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
	"foundry/internal/parse"
)

// Unset removes a key, or what a name below a map holds. It reports whether the file had that.
func (e Editor) Unset(ctx context.Context, path string) (bool, error) {
	to, err := findTarget(path)
	if err != nil {
		return false, err
	}
	return e.remove(ctx, to, nil, func(id string) bool {
		if len(to.below) > 0 {
			return id == to.key.path+"."+to.below[0]
		}
		return id == path || strings.HasPrefix(id, path+".") || strings.HasPrefix(id, path+"\x00")
	})
}

// Remove takes an item out of a list that Add can add to. It reports whether the file had that.
func (e Editor) Remove(ctx context.Context, path, item string) (bool, error) {
	to, err := findTarget(path)
	if err != nil {
		return false, err
	}
	if to.inDocument() {
		isItem := func(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Value == item }
		return e.remove(ctx, to, isItem, func(string) bool { return false })
	}
	if !to.key.isScalarList() {
		return false, fault.New(fault.Usage, "%s is not a list of single values", path).
			Hint("leave out the item to remove all of it, or edit %s", e.Path)
	}
	// One item has many spellings, such as a host in capitals.
	idOf := func(node *yaml.Node) (string, error) {
		settings, err := e.argument(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}, to.key)
		if err != nil {
			return "", err
		}
		return settings[0].id(), nil
	}
	wanted, err := idOf(textNode(item))
	if err != nil {
		return false, err
	}
	isItem := func(node *yaml.Node) bool {
		id, err := idOf(node)
		return err == nil && id == wanted
	}
	return e.remove(ctx, to, isItem, func(id string) bool { return id == wanted })
}

// remove takes out the target, or with isItem some of its items. goes says which settings that is to end.
func (e Editor) remove(
	ctx context.Context, to target, isItem func(*yaml.Node) bool, goes func(id string) bool,
) (found bool, err error) {
	err = e.edit(ctx, to, func(top *yaml.Node, values map[string]string) (bool, error) {
		maps.DeleteFunc(values, func(id, _ string) bool { return goes(id) })
		found, err = e.source().drop(top, to.names(), isItem)
		return found, err
	})
	return found, err
}

// drop removes what path leads to below the mapping, and then each name on the way that has nothing left.
func (s *source) drop(mapping *yaml.Node, path []string, isItem func(*yaml.Node) bool) (found bool, err error) {
	name, node, err := s.ownPair(mapping, path[0])
	switch {
	case err != nil || node.Kind == 0:
		return false, err
	case len(path) > 1:
		if node.Kind != yaml.MappingNode {
			return false, nil
		}
		if found, err = s.drop(node, path[1:], isItem); !found || len(node.Content) > 0 {
			return found, err
		}
	case isItem != nil:
		count := len(node.Content)
		if node.Kind == yaml.SequenceNode {
			node.Content = slices.DeleteFunc(node.Content, func(n *yaml.Node) bool { return isItem(parse.Follow(n)) })
		}
		if found = len(node.Content) < count; !found || len(node.Content) > 0 {
			return found, nil
		}
	}
	at := slices.Index(mapping.Content, name)
	mapping.Content = slices.Delete(mapping.Content, at, at+2)
	return true, nil
}
