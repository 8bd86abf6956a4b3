package srtsettings

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// node is a value, with what an error needs to point at it.
type node struct {
	hujson.Value
	path string
	file []byte
}

// reader takes in one value.
type reader func(node) error

func skip(node) error { return nil }

func (n node) errorf(format string, args ...any) error {
	line := 1 + bytes.Count(n.file[:min(n.StartOffset, len(n.file))], []byte("\n"))
	return fmt.Errorf("line %d: %s%w", line, strings.TrimPrefix(n.path+": ", ": "), fmt.Errorf(format, args...))
}

func (n node) isNull() bool { return n.Value.Value.Kind() == 'n' }

func (n node) isEmpty() bool {
	array, isArray := n.Value.Value.(*hujson.Array)
	return n.isNull() || n.Value.Value.Kind() == 'f' || isArray && len(array.Elements) == 0
}

func (n node) members(visit func(name string, value node) error) error {
	parsed, ok := n.Value.Value.(*hujson.Object)
	if !ok {
		return n.errorf("an object in { } must stand here")
	}
	seen := map[string]bool{}
	for _, m := range parsed.Members {
		name, _ := m.Name.Value.(hujson.Literal)
		value := node{m.Value, strings.TrimPrefix(n.path+"."+name.String(), "."), n.file}
		if seen[name.String()] {
			return value.errorf("the key stands twice")
		}
		seen[name.String()] = true
		if err := visit(name.String(), value); err != nil {
			return err
		}
	}
	return nil
}

func object(fields map[string]reader) reader {
	return func(n node) error {
		return n.members(func(name string, value node) error {
			read, known := fields[name]
			if !known {
				return value.errorf("unknown key; valid here: %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
			}
			if value.isNull() {
				return nil
			}
			return read(value)
		})
	}
}

// member reads one text of an object, and leaves its other keys.
func member(wanted string, use func(string) error) reader {
	return func(n node) error {
		found := false
		err := n.members(func(name string, value node) error {
			if name != wanted {
				return nil
			}
			found = true
			return text(use)(value)
		})
		if err == nil && !found {
			return n.errorf("an entry lacks its %s", wanted)
		}
		return err
	}
}

func list(read reader) reader {
	return func(n node) error {
		array, ok := n.Value.Value.(*hujson.Array)
		if !ok {
			return n.errorf("a list in [ ] must stand here")
		}
		for _, element := range array.Elements {
			if err := read(node{element, n.path, n.file}); err != nil {
				return err
			}
		}
		return nil
	}
}

func text(use func(string) error) reader {
	return func(n node) error {
		literal, ok := n.Value.Value.(hujson.Literal)
		if !ok || literal.Kind() != '"' {
			return n.errorf("text in quotes must stand here")
		}
		if err := use(literal.String()); err != nil {
			return n.errorf("%w", err)
		}
		return nil
	}
}

func texts(use func(string) error) reader { return list(text(use)) }
