package config

import (
	"encoding/json"
	"reflect"
	"strconv"
)

// schema is the part of JSON Schema that the tags can say.
type schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Default     json.RawMessage   `json:"default,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Patterns    map[string]schema `json:"patternProperties,omitempty"`
	Others      json.Marshaler    `json:"additionalProperties,omitempty"`
}

// others is the schema of a map's values. The zero value allows none.
type others struct{ values *schema }

func (o others) MarshalJSON() ([]byte, error) {
	if o.values == nil {
		return []byte("false"), nil
	}
	return json.Marshal(o.values)
}

// Schema returns the JSON Schema of a config file, for editors.
func Schema() ([]byte, error) {
	root := schemaOf(rootKey())
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Title = "foundry configuration"
	root.Patterns = map[string]schema{"^x-": {Description: "Ignored: a place for YAML anchors."}}
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func schemaOf(k key) schema {
	if k.typ == reflect.TypeFor[Service]() {
		return schema{Type: []string{"object"}}
	}
	var out schema
	// An empty list, map or section is often left as a bare name, which is null.
	switch k.kind() {
	case reflect.Struct:
		out = schema{Type: []string{"object", "null"}, Properties: map[string]schema{}, Others: others{}}
		for _, child := range k.children() {
			out.Properties[child.name] = described(child)
		}
	case reflect.Map:
		values := schemaOf(k.of(k.typ.Elem()))
		if k.typ.Elem().Kind() == reflect.String && values.Type[0] == "string" {
			values.Type = append(values.Type, "number", "boolean")
		}
		out = schema{Type: []string{"object", "null"}, Others: others{&values}}
	case reflect.Slice:
		out = schema{Type: []string{"array", "null"}, Items: new(schemaOf(k.of(k.typ.Elem())))}
	case reflect.Bool:
		out.Type = []string{"boolean"}
	case reflect.Float64:
		out.Type = []string{"number"}
	case reflect.String:
		out = schema{Type: []string{"string"}, Enum: k.list("enum"), Pattern: k.tag.Get("pattern")}
		if k.typ.Kind() == reflect.Int64 {
			out.Type = append(out.Type, "integer") // A size in bytes, or 0.
		}
	default:
		out.Type = []string{"integer"}
	}
	return out
}

func described(k key) schema {
	out := schemaOf(k)
	out.Description = k.tag.Get("doc")
	if text := k.tag.Get("default"); text != "" && k.isScalar() {
		if k.kind() == reflect.String {
			text = strconv.Quote(text)
		}
		out.Default = json.RawMessage(text)
	}
	return out
}
