package config

import (
	"encoding"
	"reflect"
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"foundry/internal/fault"
)

// scope says what the project and local layers may do with a key.
type scope string

const (
	// scopeFree narrows access, or has no bearing on it.
	scopeFree scope = "free"
	// scopeWidens always waits for trust.
	scopeWidens scope = "widens"
	// scopeLimit is a number that waits for trust if it rises. Zero is no limit, unless it is tagged finite.
	scopeLimit scope = "limit"
	// scopeOrder waits for trust if it moves to an earlier word of its enum.
	scopeOrder scope = "order"
	// scopeTighten has no effect if it moves to an earlier word of its enum, trusted or not.
	scopeTighten scope = "tighten"
	// scopeItem asks the key's type, a widener, about each item.
	scopeItem scope = "item"
	// scopeAdd is a map whose item waits for trust if the user's own file has its name.
	scopeAdd scope = "add"
	// scopeUser is an error in a repository's files.
	scopeUser scope = "user"
)

// key is a struct field as it is written in a file: a section, a key, or a field of an item.
type key struct {
	name  string
	path  string // dotted, from the top of the file
	index []int  // from Config, or from the item that holds it
	typ   reflect.Type
	tag   reflect.StructTag
}

func rootKey() key { return key{typ: reflect.TypeFor[Config]()} }

// children lists the fields of a struct.
func (k key) children() []key {
	var keys []key
	for field := range k.typ.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			path := strings.TrimPrefix(k.path+"."+name, ".")
			keys = append(keys, key{name, path, slices.Concat(k.index, field.Index), field.Type, field.Tag})
		}
	}
	return keys
}

// leaves lists the keys that hold values, through all sections.
func (k key) leaves() []key {
	if !k.isSection() {
		return []key{k}
	}
	var keys []key
	for _, child := range k.children() {
		keys = append(keys, child.leaves()...)
	}
	return keys
}

// item describes the items of a list or map.
func (k key) item() key { return key{name: k.name, path: k.path, typ: k.typ.Elem(), tag: k.tag} }

func (k key) scope() scope { return scope(k.tag.Get("scope")) }

func (k key) isSection() bool { return k.scope() == "" && k.kind() == reflect.Struct }

// kind is reflect.String for any type that reads itself from text.
func (k key) kind() reflect.Kind {
	if reflect.PointerTo(k.typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return reflect.String
	}
	return k.typ.Kind()
}

func (k key) isScalar() bool {
	return !slices.Contains([]reflect.Kind{reflect.Struct, reflect.Slice, reflect.Map}, k.kind())
}

func (k key) isScalarList() bool { return k.kind() == reflect.Slice && k.item().isScalar() }

func (k key) isDocument() bool { return k.typ.Implements(reflect.TypeFor[document]()) }

func (k key) list(tag string) []string {
	return strings.FieldsFunc(k.tag.Get(tag), func(r rune) bool { return r == ',' })
}

// variable names the key's FOUNDRY_ variable, if it has one.
func (k key) variable() string {
	if !k.isScalar() && !k.isScalarList() {
		return ""
	}
	return "FOUNDRY_" + strings.ToUpper(strings.ReplaceAll(k.path, ".", "_"))
}

func (k key) allowedIn(layer Layer) bool {
	if !layer.inRepository() {
		return true
	}
	layers := k.list("layers")
	return k.scope() != scopeUser && (len(layers) == 0 || slices.Contains(layers, string(layer)))
}

// widens reports whether value grants more than previous did. With an unknown scope, it always does.
func (k key) widens(value, previous reflect.Value) bool {
	switch k.scope() {
	case scopeFree:
		return false
	case scopeLimit:
		return !previous.IsZero() && (value.IsZero() || number(value) > number(previous))
	case scopeOrder, scopeTighten:
		return slices.Index(k.list("enum"), value.String()) < slices.Index(k.list("enum"), previous.String())
	case scopeAdd:
		return previous.MapIndex(value.MapKeys()[0]).IsValid()
	case scopeItem:
		item, ok := reflect.TypeAssert[widener](value)
		return !ok || item.widens()
	default:
		return true
	}
}

func number(value reflect.Value) float64 { return value.Convert(reflect.TypeFor[float64]()).Float() }

func findKey(path string) (key, error) {
	keys := rootKey().leaves()
	if i := slices.IndexFunc(keys, func(k key) bool { return k.path == path }); i >= 0 {
		return keys[i], nil
	}
	return key{}, unknownKey(path)
}

func unknownKey(path string) error {
	return fault.New(fault.Usage, "unknown key %q", path).Hint("%s", suggest(path, Keys()))
}

// Keys lists every key by its dotted path.
func Keys() []string {
	var paths []string
	for _, k := range rootKey().leaves() {
		paths = append(paths, k.path)
	}
	return paths
}

// suggest returns the hint for a word that is not among the valid ones.
func suggest(word string, valid []string) string {
	hint := "valid here: " + strings.Join(valid, ", ")
	best, nearest := "", min(len(word)/3+2, 4)
	for _, candidate := range valid {
		if distance := smetrics.WagnerFischer(strings.ToLower(word), candidate, 1, 1, 1); distance < nearest {
			best, nearest = candidate, distance
		}
	}
	if best != "" {
		return "did you mean " + best + "? " + hint
	}
	return hint
}

// suggestKey also recognises a real key that stands at the wrong depth.
func suggestKey(word string, siblings []key) string {
	names := make([]string, len(siblings))
	for i, sibling := range siblings {
		names[i] = sibling.name
	}
	for _, k := range rootKey().leaves() {
		if k.path == word || k.name == word {
			if section, name, nested := strings.Cut(k.path, "."); nested {
				return "did you mean " + k.path + "? Write `" + name + ":` indented under `" + section + ":`"
			}
			return "did you mean " + k.path + "? Write it at the top level, not indented"
		}
	}
	return suggest(word, names)
}
