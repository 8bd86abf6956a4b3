package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const hidden = "(hidden)"

// Value is one scalar, or one item of a list or map, and where it was set.
type Value struct {
	// Key is a dotted path. For a map's item it ends in the item's name.
	Key   string `json:"key"`
	Value string `json:"value"`
	Layer Layer  `json:"layer"`
	// Source is a file or a variable, and empty for a built-in value.
	Source string `json:"source,omitempty"`
	Line   int    `json:"line,omitempty"`
}

// Place is the source, with the line if there is one.
func (v Value) Place() string { return place(v.Source, v.Line) }

// setting is the unit of layering and of trust.
type setting struct {
	// shown is complete, and so may hold a secret.
	shown Value
	key   key
	// decoded has the key's type. A list or map has exactly one item.
	decoded reflect.Value
	paths   hostPaths
	// folder is the package whose file has it, or "".
	folder string
	// withheld is set if it applies only with trust, and status once the stored trust has been asked.
	withheld bool
	status   Status
}

// file splits a config file into settings.
func (s *source) file(data []byte) ([]setting, error) {
	document, err := s.parse(data)
	if document == nil {
		return nil, err
	}
	return s.section(document.Content[0], rootKey())
}

func (s *source) section(node *yaml.Node, k key) ([]setting, error) {
	var settings []setting
	err := s.eachField(node, k, func(child key, e entry) error {
		read := s.settings
		if child.isSection() {
			read = s.section
		} else if !child.allowedIn(s.layer) {
			hint := "move it to your own config file"
			if child.allowedIn(Local) {
				hint += ", or to " + LocalFile
			}
			return s.errorf(e.name.Line, "%s can't be set in this file", child.path).Hint("%s", hint)
		}
		more, err := read(e.value, child)
		settings = append(settings, more...)
		return err
	})
	return settings, err
}

// text reads a variable or a default. A list is "a,b", or "[a, b]" in YAML.
func (s *source) text(text string, k key) ([]setting, error) {
	node := textNode(text)
	switch {
	case k.isScalar():
	case strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"):
		document, err := s.parse([]byte(text))
		if err != nil {
			return nil, err
		}
		node = document.Content[0]
	default:
		node = &yaml.Node{Kind: yaml.SequenceNode}
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				node.Content = append(node.Content, textNode(item))
			}
		}
	}
	return s.settings(node, k)
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func (s *source) settings(node *yaml.Node, k key) ([]setting, error) {
	parts, err := s.split(node, k)
	if err != nil {
		return nil, err
	}
	settings := make([]setting, len(parts))
	for i, part := range parts {
		decoded, err := s.decode(part, k)
		if err != nil {
			return nil, err
		}
		if s.folder != "" {
			s.relocate(decoded, k)
		}
		set := setting{key: k, decoded: decoded, folder: s.folder}
		set.paths = hostPaths{dir: s.dir, folder: s.folder, home: s.home}
		if paths, ok := reflect.TypeAssert[pathHolder](decoded); ok {
			paths.makeAbsolute(&set.paths)
		}
		set.shown = Value{Key: k.path, Layer: s.layer, Source: s.name, Line: part.Line}
		switch k.kind() {
		case reflect.Slice:
			decoded = decoded.Index(0)
		case reflect.Map:
			name := decoded.MapKeys()[0]
			set.shown.Key += "." + name.String()
			decoded = decoded.MapIndex(name)
		}
		set.shown.Value = show(decoded)
		settings[i] = set
	}
	return settings, nil
}

// split turns a list or map into lists or maps of one item each.
func (s *source) split(node *yaml.Node, k key) ([]*yaml.Node, error) {
	var parts []*yaml.Node
	switch {
	case k.kind() == reflect.Map:
		entries, err := s.entries(node, k)
		for _, e := range entries {
			pair := []*yaml.Node{e.name, e.value}
			parts = append(parts, &yaml.Node{Kind: yaml.MappingNode, Line: e.name.Line, Content: pair})
		}
		return parts, err
	case k.kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, &yaml.Node{Kind: yaml.SequenceNode, Line: item.Line, Content: []*yaml.Node{item}})
		}
		return parts, nil
	}
	return []*yaml.Node{node}, nil
}

// id is the same for two settings if the later replaces the earlier.
func (s setting) id() string {
	if named, ok := reflect.TypeAssert[identified](s.decoded); ok {
		return s.shown.Key + "\x00" + named.identity()
	}
	// The same permission names other files in another folder.
	if s.folder != "" && strings.HasPrefix(s.key.path, "permissions.") {
		return s.shown.Key + "\x00" + s.shown.Value + "\x00" + s.folder
	}
	if s.key.kind() == reflect.Slice {
		return s.shown.Key + "\x00" + s.shown.Value
	}
	return s.shown.Key
}

func (s setting) applyTo(config *Config) {
	field := reflect.ValueOf(config).Elem().FieldByIndex(s.key.index)
	switch s.key.kind() {
	case reflect.Slice:
		field.Set(reflect.AppendSlice(field, s.decoded))
	case reflect.Map:
		if field.IsNil() {
			field.Set(reflect.MakeMap(s.key.typ))
		}
		for name, item := range s.decoded.Seq2() {
			field.SetMapIndex(name, item)
		}
	default:
		field.Set(s.decoded)
	}
}

// public is the value without anything that could be a secret.
func (s setting) public() Value {
	value := s.shown
	if s.key.tag.Get("secret") == "true" {
		value.Value = hidden
	} else if partly, ok := reflect.TypeAssert[redactor](s.decoded); ok {
		value.Value = partly.redacted()
	}
	return value
}

// show writes a value on one line. Trust hashes the result, so it leaves out
// only fields that are zero, and quotes the text inside a list or struct.
func show(value reflect.Value) string {
	k := key{typ: value.Type()}
	var parts []string
	switch k.kind() {
	case reflect.Struct:
		for _, field := range k.children() {
			if item := value.FieldByIndex(field.index); !item.IsZero() {
				parts = append(parts, field.name+": "+showNested(item))
			}
		}
	case reflect.Map:
		for name, item := range value.Seq2() {
			parts = append(parts, showNested(name)+": "+showNested(item))
		}
		slices.Sort(parts)
	case reflect.Slice:
		for _, item := range value.Seq2() {
			parts = append(parts, showNested(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return fmt.Sprint(value.Interface())
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func showNested(value reflect.Value) string {
	if (key{typ: value.Type()}).kind() == reflect.String {
		return strconv.Quote(show(value))
	}
	return show(value)
}
