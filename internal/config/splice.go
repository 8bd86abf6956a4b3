package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A splicer carries a change from a file's nodes over to its text, and leaves all other lines as they are.
// The YAML library can only write a whole document, in its own layout.
type splicer struct {
	// lines have their line ends, and line n of a node is lines[n-1]. One may come to hold several, or none.
	lines   []string
	newline string
	indent  int
}

func isBlock(node *yaml.Node) bool {
	isCollection := node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode
	return isCollection && node.Style&yaml.FlowStyle == 0 && len(node.Content) > 0
}

// parts returns a mapping's pairs, or a list's items.
func parts(collection *yaml.Node) [][]*yaml.Node {
	if collection.Kind == yaml.MappingNode {
		return slices.Collect(slices.Chunk(collection.Content, 2))
	}
	return slices.Collect(slices.Chunk(collection.Content, 1))
}

// indentOf returns by how much the file indents a mapping.
func indentOf(top *yaml.Node) int {
	for _, pair := range parts(top) {
		if value := pair[1]; isBlock(value) && value.Kind == yaml.MappingNode {
			return max(2, value.Content[0].Column-pair[0].Column)
		}
	}
	return 2
}

// splice makes the lines of before, a block that ends at the line end or above it, say what after does.
func (s *splicer) splice(before, after *yaml.Node, end int) error {
	old, rest := parts(before), parts(after)
	margin, last := marginOf(s.lines[old[0][0].Line-1]), 0
	for i, part := range old {
		first := part[0].Line
		if last = end; i+1 < len(old) {
			last = old[i+1][0].Line - 1
		}
		last = s.lastLine(part, last)
		if len(rest) == 0 || rest[0][0].Line != first {
			s.remove(first, last)
			continue
		}
		now := rest[0]
		rest = rest[1:]
		was, is := part[len(part)-1], now[len(now)-1]
		var err error
		switch {
		case reflect.DeepEqual(part, now):
		case isBlock(was) && isBlock(is):
			err = s.splice(was, is, last)
		default:
			err = s.replace(before.Kind, now, margin, last)
		}
		if err != nil {
			return err
		}
	}
	for _, part := range rest {
		text, err := s.render(before.Kind, part, margin)
		if err != nil {
			return err
		}
		s.lines[last-1] += text
	}
	return nil
}

func marginOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }

func isCommentOrBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// lastLine returns the last line of a part that ends at limit or above it.
func (s *splicer) lastLine(part []*yaml.Node, limit int) int {
	leaf := part[len(part)-1]
	for len(leaf.Content) > 0 {
		leaf = leaf.Content[len(leaf.Content)-1]
	}
	// In text of several lines, such as a script, a line that starts with # is no comment.
	inText := func(line string) bool {
		return leaf.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && strings.TrimSpace(line) != "" &&
			len(marginOf(line)) > len(marginOf(s.lines[leaf.Line-1]))
	}
	for limit > leaf.Line {
		if line := s.lines[limit-1]; inText(line) || !isCommentOrBlank(line) && strings.TrimSpace(line) != "..." {
			break
		}
		limit--
	}
	return limit
}

// remove leaves the comments that have a line of their own.
func (s *splicer) remove(first, last int) {
	for n := first; n <= last; n++ {
		if !strings.HasPrefix(strings.TrimSpace(s.lines[n-1]), "#") {
			s.lines[n-1] = ""
		}
	}
}

func (s *splicer) replace(kind yaml.Kind, part []*yaml.Node, margin string, last int) error {
	text, err := s.render(kind, part, margin)
	// A comment at the end of the line keeps its distance.
	if comment := part[len(part)-1].LineComment; comment != "" {
		if code, _, found := strings.Cut(s.lines[last-1], comment); found {
			gap := code[len(strings.TrimRight(code, " \t")):]
			text = strings.Replace(text, " "+comment+s.newline, gap+comment+s.newline, 1)
		}
	}
	clear(s.lines[part[0].Line-1 : last])
	s.lines[part[0].Line-1] = text
	return err
}

// render writes a part without the comments above and below it, which are on lines that stay.
func (s *splicer) render(kind yaml.Kind, part []*yaml.Node, margin string) (string, error) {
	alone := &yaml.Node{Kind: kind}
	for _, node := range part {
		bare := *node
		bare.HeadComment, bare.FootComment = "", ""
		alone.Content = append(alone.Content, &bare)
	}
	text, err := s.encode(alone)
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(margin + line)
	}
	return out.String(), err
}

func (s *splicer) encode(node *yaml.Node) (string, error) {
	untagMerges(node)
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(s.indent)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return strings.ReplaceAll(out.String(), "\n", s.newline), err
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
