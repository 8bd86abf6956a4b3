package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
)

// decode makes a value of k's type. Unlike the library's own decoder, it knows
// the line of every value that it rejects, and what would be valid there.
func (s *source) decode(node *yaml.Node, k key) (reflect.Value, error) {
	value := reflect.New(k.typ).Elem()
	node, err := s.follow(node)
	if err != nil {
		return value, err
	}
	switch kind := k.kind(); {
	case k.isDocument():
		err = s.decodeDocument(node, k, value)
	case k.takesCommands() && node.Kind == yaml.SequenceNode:
		err = s.decodeCommands(node, k, value)
	case kind == reflect.Struct:
		k.index = nil // The fields' indexes start at value.
		err = s.eachField(node, k, func(field key, e entry) error {
			decoded, err := s.decode(e.value, field)
			value.FieldByIndex(field.index).Set(decoded)
			return err
		})
	case kind == reflect.Slice:
		err = s.decodeList(node, k, value)
	case kind == reflect.Map:
		err = s.decodeMap(node, k, value)
	case node.Kind != yaml.ScalarNode || isNull(node):
		err = s.wrongShape(node, k, yaml.ScalarNode)
	default:
		err = s.locate(node, k, k.setScalar(value, node.Value))
	}
	if check, ok := reflect.TypeAssert[validator](value); ok && err == nil {
		err = s.locate(node, k, check.Validate())
	}
	return value, err
}

func (s *source) locate(node *yaml.Node, k key, err error) error {
	if err == nil {
		return nil
	}
	return s.errorf(node.Line, "%s: %w", k.path, err)
}

// eachField visits the fields of a struct that node gives a value.
func (s *source) eachField(node *yaml.Node, k key, visit func(key, entry) error) error {
	entries, err := s.entries(node, k)
	if err != nil {
		return err
	}
	fields := k.children()
	for _, e := range entries {
		name := e.name.Value
		i := slices.IndexFunc(fields, func(field key) bool { return field.name == name })
		switch {
		case k.path == "" && strings.HasPrefix(name, "x-"): // A place for anchors, as in compose files.
		case i < 0:
			return s.errorf(e.name.Line, "unknown key %q", strings.TrimPrefix(k.path+"."+name, ".")).
				Hint("%s", suggestKey(name, fields))
		case !isNull(e.value):
			if err := visit(fields[i], e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *source) decodeList(node *yaml.Node, k key, list reflect.Value) error {
	if node.Kind != yaml.SequenceNode {
		return s.wrongShape(node, k, yaml.SequenceNode)
	}
	list.Set(reflect.MakeSlice(k.typ, 0, len(node.Content)))
	for _, child := range node.Content {
		item, err := s.decode(child, k.item())
		if err != nil {
			return err
		}
		list.Set(reflect.Append(list, item))
	}
	return nil
}

func (s *source) decodeMap(node *yaml.Node, k key, table reflect.Value) error {
	entries, err := s.entries(node, k)
	if err != nil {
		return err
	}
	table.Set(reflect.MakeMap(k.typ))
	for _, e := range entries {
		named := k.item()
		named.path += "." + strconv.Quote(e.name.Value)
		if isNull(e.value) && named.isScalar() {
			return s.errorf(e.name.Line, "%s has no value", named.path).Hint(`give it one, or "" for an empty one`)
		}
		item, err := s.decode(e.value, named)
		if err != nil {
			return err
		}
		table.SetMapIndex(reflect.ValueOf(e.name.Value).Convert(k.typ.Key()), item)
	}
	return nil
}

func (k key) setScalar(value reflect.Value, text string) error {
	if value.Type() == reflect.TypeFor[Switch]() {
		text = strings.ToLower(text) // True is a truth value in YAML.
	}
	if enum := k.list("enum"); len(enum) > 0 && !slices.Contains(enum, text) {
		hint := suggest(text, enum)
		if k.takesCommands() {
			hint += ", or in a file a list of commands, such as [make deps]"
		}
		return fault.New(fault.Config, "%q is not valid", text).Hint("%s", hint)
	}
	if pattern := k.tag.Get("pattern"); pattern != "" && !regexp.MustCompile(pattern).MatchString(text) {
		return fault.New(fault.Config, "%q is not valid", text).Hint("write it like %s", k.tag.Get("example"))
	}
	if err := parseScalar(value, text); err != nil {
		return err
	}
	least := k.tag.Get("min")
	if least == "" || k.scope() == scopeLimit && value.IsZero() && k.tag.Get("finite") == "" {
		return nil
	}
	floor := reflect.New(k.typ).Elem()
	if err := parseScalar(floor, least); err != nil {
		return err
	}
	if number(value) < number(floor) {
		return fault.New(fault.Config, "%s is too small", text).Hint("the least is %s", least)
	}
	return nil
}

func parseScalar(value reflect.Value, text string) error {
	if reader, ok := reflect.TypeAssert[encoding.TextUnmarshaler](value.Addr()); ok {
		return reader.UnmarshalText([]byte(text))
	}
	switch {
	case value.CanInt():
		whole, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, value.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		value.SetInt(whole)
	case value.CanFloat():
		fraction, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(fraction) || math.IsInf(fraction, 0) {
			return fmt.Errorf("%q is not a number, such as 2 or 1.5", text)
		}
		value.SetFloat(fraction)
	case value.Kind() == reflect.Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		value.SetBool(truth)
	case value.Kind() == reflect.String:
		value.SetString(text)
	default:
		return errors.ErrUnsupported
	}
	return nil
}
