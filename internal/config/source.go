package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
	"foundry/internal/parse"
)

// source is one file or variable while it is read.
type source struct {
	layer Layer
	name  string
	// dir is what its relative paths start at, or "" if there is no such folder.
	dir string
	// folder is the package that the file lies in, from dir, or "".
	folder string
	// home is what "~" stands for.
	home string
}

func (s *source) errorf(line int, format string, args ...any) *fault.Error {
	return fault.New(fault.Config, "%s: "+format, append([]any{place(s.name, line)}, args...)...)
}

func place(name string, line int) string {
	if line == 0 {
		return name
	}
	return name + ":" + strconv.Itoa(line)
}

// parse returns the one document in data, or nil if it has none.
func (s *source) parse(data []byte) (*yaml.Node, error) {
	text, err := parse.Text(data)
	if err != nil {
		return nil, s.fileError(err)
	}
	documents, err := parse.YAML(text, &parse.Budget{})
	switch {
	case err != nil:
		return nil, s.fileError(err)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, s.errorf(documents[1].Line, "a second YAML document starts here").Hint("remove the --- line")
	}
	return documents[0], nil
}

// fileError puts the line, if err has one, beside the file's name.
func (s *source) fileError(err error) error {
	if at, ok := errors.AsType[*parse.LineError](err); ok {
		return s.errorf(at.Line, "%w", at.Err)
	}
	return s.errorf(0, "%w", err)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// follow resolves an alias.
func (s *source) follow(node *yaml.Node) (*yaml.Node, error) {
	node = parse.Follow(node)
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		return nil, s.errorf(node.Line, "YAML reads a value that starts with ! as a tag").
			Hint("put the value in quotes")
	}
	return node, nil
}

type entry struct{ name, value *yaml.Node }

// entries lists a mapping's pairs, then those that `<<` merges in and it doesn't override.
func (s *source) entries(node *yaml.Node, k key) ([]entry, error) {
	node, err := s.follow(node)
	if err != nil || isNull(node) {
		return nil, err
	}
	if node.Kind != yaml.MappingNode {
		return nil, s.wrongShape(node, k, yaml.MappingNode)
	}
	var entries []entry
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, nameErr := s.follow(pair[0])
		value, valueErr := s.follow(pair[1])
		switch err := cmp.Or(nameErr, valueErr); {
		case err != nil:
			return nil, err
		case name.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case name.ShortTag() == "!!merge":
			merged = append(merged, value)
		case lines[name.Value] != 0:
			return nil, s.errorf(name.Line, "%q is already set on line %d", name.Value, lines[name.Value]).
				Hint("join the two")
		default:
			lines[name.Value] = name.Line
			entries = append(entries, entry{name, value})
		}
	}
	for _, other := range merged {
		more, err := s.entries(other, k)
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if lines[e.name.Value] == 0 {
				lines[e.name.Value] = e.name.Line
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}

var shapes = map[yaml.Kind]string{
	yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "`name: value` pairs",
}

func (s *source) wrongShape(node *yaml.Node, k key, want yaml.Kind) *fault.Error {
	got := shapes[node.Kind]
	if isNull(node) {
		got = "nothing"
	}
	return s.errorf(node.Line, "%s needs %s here, and has %s", cmp.Or(k.path, "the file"), shapes[want], got).
		Hint("a list is written [a, b], and pairs {name: value}, with a space after the colon")
}

func (s *source) decodeDocument(node *yaml.Node, k key, value reflect.Value) error {
	if node.Kind != yaml.MappingNode {
		return s.wrongShape(node, k, yaml.MappingNode)
	}
	text, err := s.asJSON(node, k)
	value.SetString(string(text))
	return err
}

// asJSON keeps each value as it is written, where YAML would read 3.10 as 3.1
// and 01234 as 668. compose-go takes text wherever it wants a number.
func (s *source) asJSON(node *yaml.Node, k key) (json.RawMessage, error) {
	node, err := s.follow(node)
	if err != nil {
		return nil, err
	}
	switch {
	case node.Kind == yaml.MappingNode:
		entries, err := s.entries(node, k)
		if err != nil {
			return nil, err
		}
		pairs := map[string]json.RawMessage{}
		for _, e := range entries {
			if pairs[e.name.Value], err = s.asJSON(e.value, k); err != nil {
				return nil, err
			}
		}
		return json.Marshal(pairs)
	case node.Kind == yaml.SequenceNode:
		items := make([]json.RawMessage, len(node.Content))
		for i, item := range node.Content {
			if items[i], err = s.asJSON(item, k); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	case isNull(node):
		return json.RawMessage("null"), nil
	case node.ShortTag() != "!!str" && isJSONLiteral(node.Value):
		return json.RawMessage(node.Value), nil
	}
	return json.Marshal(node.Value)
}

// isJSONLiteral reports whether text is a whole number or a truth value that reads back as it is.
func isJSONLiteral(text string) bool {
	number, err := strconv.Atoi(text)
	return err == nil && strconv.Itoa(number) == text || text == "true" || text == "false"
}
