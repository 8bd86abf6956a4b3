package compose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"foundry/internal/backend"
)

// Render writes a spec as a compose file. It goes by way of JSON, since the
// library's YAML can't be read back when a value of several lines begins with a tab.
func (Driver) Render(spec backend.Spec) ([]byte, error) {
	plain, err := projectOf(spec).MarshalJSON()
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	top, err := readNode(decoder, false)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	const comment = "Written by foundry from state.json. Changes here have no effect."
	document := &yaml.Node{Kind: yaml.DocumentNode, HeadComment: comment, Content: []*yaml.Node{top}}
	if err := encoder.Encode(document); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

// readNode turns the next JSON value into YAML, with its keys in their order.
func readNode(decoder *json.Decoder, isKey bool) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch value := token.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	case string:
		return textNode(value, isKey), nil
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if value == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			child, err := readNode(decoder, node.Kind == yaml.MappingNode && len(node.Content)%2 == 0)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err := decoder.Token()
		return node, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

func textNode(text string, isKey bool) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if !isKey {
		// Compose would take a single dollar sign for a variable.
		node.Value = strings.ReplaceAll(text, "$", "$$")
	}
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) }) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
