package config

import (
	"encoding/json"
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v3"
)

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
