package config

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/parse"
)

const byteOrderMark = "\ufeff"

// rewrite returns versions of the file with its top mapping changed, the one closest to the old text first.
// It returns none if change reports that there was nothing to do.
func (s *source) rewrite(old []byte, change func(top *yaml.Node) (bool, error)) (versions [][]byte, err error) {
	before, beforeErr := s.parse(old)
	after, afterErr := s.parse(old)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	decoded := parse.Decode(old)
	text, lines := string(decoded), splicer{newline: "\n", indent: 2}
	if strings.Contains(text, "\r\n") {
		lines.newline = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += lines.newline
	}
	var comments string
	if before == nil {
		// The library drops the comments of a file that holds nothing else.
		after = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		comments = text
	}
	if changed, err := change(after.Content[0]); !changed || err != nil {
		return nil, err
	}
	add := func(version string) {
		// A file in UTF-16 becomes UTF-8, which Windows tells by the mark.
		if !bytes.Equal(old, decoded) {
			version = byteOrderMark + version
		}
		versions = append(versions, []byte(version))
	}
	// YAML counts these as line ends too, so its line numbers would not be ours.
	hasOddLineEnds := strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\u0085\u2028\u2029")
	if before != nil && isBlock(before.Content[0]) && !hasOddLineEnds {
		lines.lines, lines.indent = slices.Collect(strings.Lines(text)), indentOf(before.Content[0])
		if err := lines.splice(before.Content[0], after.Content[0], len(lines.lines)); err != nil {
			return nil, err
		}
		add(strings.Join(lines.lines, ""))
	}
	whole, err := lines.encode(after)
	add(comments + whole)
	return versions, err
}

// put sets a scalar at path below the mapping, or appends a list's items there.
func (s *source) put(mapping *yaml.Node, path []string, value *yaml.Node) error {
	name, node, err := s.ownPair(mapping, path[0])
	if err != nil {
		return err
	}
	kind := value.Kind
	if len(path) > 1 {
		kind = yaml.MappingNode
	}
	if node.Kind != 0 && node.Kind != kind && !isNull(node) {
		return s.wrongShape(node, key{path: "that change to " + path[0]}, kind).Hint("edit the file by hand")
	}
	if kind != yaml.ScalarNode && node.Kind != kind {
		name.LineComment += node.LineComment
		*node = yaml.Node{Kind: kind, HeadComment: node.HeadComment, FootComment: node.FootComment}
	}
	switch kind {
	case yaml.MappingNode:
		return s.put(node, path[1:], value)
	case yaml.SequenceNode:
		for _, item := range value.Content {
			same := func(old *yaml.Node) bool {
				return item.Kind == yaml.ScalarNode && parse.Follow(old).Value == item.Value
			}
			if !slices.ContainsFunc(node.Content, same) {
				node.Content = append(node.Content, item)
			}
		}
	default:
		node.Kind, node.Tag, node.Style, node.Value = kind, value.Tag, value.Style, value.Value
	}
	return nil
}

// ownPair returns the mapping's pair for name. What came by alias or merge is copied, so that the original stays.
func (s *source) ownPair(mapping *yaml.Node, name string) (nameNode, value *yaml.Node, err error) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			if pair[1].Kind == yaml.AliasNode {
				pair[1] = cloneNode(pair[1].Alias)
			}
			return pair[0], pair[1], nil
		}
	}
	entries, err := s.entries(mapping, key{})
	nameNode, value = textNode(name), &yaml.Node{}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.name.Value == name }); i >= 0 {
		value = cloneNode(entries[i].value)
	}
	mapping.Content = append(mapping.Content, nameNode, value)
	return nameNode, value, err
}

// cloneNode leaves out comments and anchors.
func cloneNode(node *yaml.Node) *yaml.Node {
	clone := &yaml.Node{
		Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Alias: node.Alias, Line: node.Line,
	}
	for _, child := range node.Content {
		clone.Content = append(clone.Content, cloneNode(child))
	}
	return clone
}
