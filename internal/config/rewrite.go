package config

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/parse"
)

const byteOrderMark = "\ufeff"

// rewrite returns versions of the file with value put at path, the one closest to the old text first.
func (s *source) rewrite(old []byte, path []string, value *yaml.Node) ([][]byte, error) {
	document, err := s.parse(old)
	if err != nil {
		return nil, err
	}
	decoded, err := parse.Text(old)
	if err != nil {
		return nil, err
	}
	text := strings.ReplaceAll(string(decoded), "\r\n", "\n")
	var before string
	if document == nil {
		// The library drops the comments of a file that holds nothing else.
		document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		if strings.TrimSpace(text) != "" {
			before = strings.TrimSuffix(text, "\n") + "\n"
		}
	}
	if err := s.put(document.Content[0], path, value); err != nil {
		return nil, err
	}
	untagMerges(document)
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
		return nil, err
	}
	var versions [][]byte
	for _, version := range []string{restoreBlankLines(text, before+out.String()), before + out.String()} {
		if bytes.Contains(decoded, []byte("\r\n")) {
			version = strings.ReplaceAll(version, "\n", "\r\n")
		}
		// A file in UTF-16 becomes UTF-8, which Windows tells by the mark.
		if !bytes.Equal(old, decoded) {
			version = byteOrderMark + version
		}
		versions = append(versions, []byte(version))
	}
	return versions, nil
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

// untagMerges stops the encoder from writing `!!merge <<`.
func untagMerges(node *yaml.Node) {
	if node.Tag == "!!merge" {
		node.Tag = ""
	}
	for _, child := range node.Content {
		untagMerges(child)
	}
}

// restoreBlankLines puts back the empty lines that the encoder drops, before the lines that start as they did.
func restoreBlankLines(old, text string) string {
	start := func(line string) string {
		name, _, _ := strings.Cut(strings.TrimSpace(line), ": ")
		return name
	}
	rest := strings.SplitAfter(text, "\n")
	var done []string
	afterBlank := false
	for line := range strings.Lines(old) {
		if start(line) == "" {
			afterBlank = true
			continue
		}
		if i := slices.IndexFunc(rest, func(other string) bool { return start(other) == start(line) }); i >= 0 {
			done = append(done, rest[:i]...)
			if afterBlank && len(done) > 0 && done[len(done)-1] != "\n" {
				done = append(done, "\n")
			}
			done, rest = append(done, rest[i]), rest[i+1:]
		}
		afterBlank = false
	}
	return strings.Join(append(done, rest...), "")
}
