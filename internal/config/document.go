package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
)

const (
	// MaxFileSize is the size of the largest config file, in bytes.
	MaxFileSize = 1 << 20
	// maxSteps bounds what aliases can multiply a file into, and ends their cycles.
	maxSteps = 50_000
)

// source is one file or variable while it is read.
type source struct {
	layer Layer
	name  string
	// dir is what its relative paths start at, or "" if there is no such folder.
	dir string
	// home is what "~" stands for.
	home  string
	steps int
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
	if len(data) > MaxFileSize {
		return nil, s.errorf(0, "it is larger than %s", Size(MaxFileSize))
	}
	var found *yaml.Node
	// With CRLF, the library attaches comments to other nodes.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, s.syntaxError(err)
		case isNull(document.Content[0]):
		case found != nil:
			return nil, s.errorf(document.Line, "a second YAML document starts here").Hint("remove the --- line")
		default:
			found = &document
		}
	}
}

// syntaxError takes the line out of the text, which is all that the library offers.
func (s *source) syntaxError(err error) error {
	problem, where := strings.TrimPrefix(err.Error(), "yaml: "), s.name
	if parts := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(problem); parts != nil {
		problem, where = parts[2], s.name+":"+parts[1]
	}
	return fault.New(fault.Config, "%s: not valid YAML: %s", where, problem).
		Hint(`save it as UTF-8, indent with spaces, and quote a value that starts with *, as in "*.example.com"`)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// follow resolves an alias.
func (s *source) follow(node *yaml.Node) (*yaml.Node, error) {
	if s.steps++; s.steps > maxSteps {
		return nil, s.errorf(node.Line, "it has more than %d values, or an alias that holds itself", maxSteps)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		return nil, s.errorf(node.Line, "YAML reads a value that starts with ! as a tag").Hint("put the value in quotes")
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
		return nil, s.wrongShape(node, k, "`name: value` pairs")
	}
	var entries []entry
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, nameErr := s.follow(pair[0])
		value, valueErr := s.follow(pair[1])
		switch {
		case nameErr != nil:
			return nil, nameErr
		case valueErr != nil:
			return nil, valueErr
		case name.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case name.ShortTag() == "!!merge":
			merged = append(merged, value)
		case lines[name.Value] != 0:
			return nil, s.errorf(name.Line, "%q is already set on line %d", name.Value, lines[name.Value]).Hint("join the two")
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

func (s *source) wrongShape(node *yaml.Node, k key, want string) *fault.Error {
	subject := k.path
	if subject == "" {
		subject = "the file"
	}
	got := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "`name: value` pairs"}[node.Kind]
	if isNull(node) {
		got = "nothing"
	}
	return s.errorf(node.Line, "%s needs %s here, and has %s", subject, want, got).
		Hint("a list is written [a, b], and pairs {name: value}, with a space after the colon")
}
