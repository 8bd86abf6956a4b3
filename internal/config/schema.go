package config

import (
	"cmp"
	_ "embed" // for the descriptions
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
)

//go:embed descriptions.yaml
var descriptionsText []byte

// descriptions maps a key's path to its sentence.
type descriptions map[string]string

func readDescriptions() (all descriptions, err error) {
	if err := yaml.Unmarshal(descriptionsText, &all); err != nil {
		return nil, fmt.Errorf("read the descriptions of the keys: %w", err)
	}
	return all, nil
}

// Schema returns the JSON Schema of a config file, for editors.
func Schema() ([]byte, error) {
	described, err := readDescriptions()
	if err != nil {
		return nil, err
	}
	root := described.schemaOf(rootKey())
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "foundry configuration"
	root.PatternProperties = map[string]*jsonschema.Schema{"^x-": {Description: "Ignored: a place for YAML anchors."}}
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func (d descriptions) schemaOf(k key) *jsonschema.Schema {
	out := &jsonschema.Schema{}
	// An empty list, map or section is often left as a bare name, which is null.
	switch kind := k.kind(); {
	case k.isDocument():
		out.Types = []string{"object"}
	case k.takesCommands():
		out.AnyOf = []*jsonschema.Schema{{Type: "string"}, d.schemaOf(k.commandList())}
		if k.typ == reflect.TypeFor[Install]() {
			out.AnyOf[0] = &jsonschema.Schema{Enum: []any{InstallAuto, InstallNone}}
		}
	case k.typ == reflect.TypeFor[Switch]():
		out.Enum = []any{Auto, On, Off, true, false}
	case kind == reflect.Struct:
		out.Types, out.Properties = []string{"object", "null"}, map[string]*jsonschema.Schema{}
		out.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
		for _, child := range k.children() {
			out.Properties[child.name] = d.property(child)
		}
	case kind == reflect.Map:
		values := d.schemaOf(k.item())
		if values.Types[0] == "string" {
			values.Types = append(values.Types, "number", "boolean")
		}
		out.Types, out.AdditionalProperties = []string{"object", "null"}, values
	case kind == reflect.Slice:
		out.Types, out.Items = []string{"array", "null"}, d.schemaOf(k.item())
	case kind == reflect.String:
		out.Types, out.Pattern = []string{"string"}, k.tag.Get("pattern")
		if k.typ.Kind() == reflect.Int64 {
			out.Types = append(out.Types, "integer") // A size in bytes, or 0.
		}
		for _, word := range k.list("enum") {
			out.Enum = append(out.Enum, word)
		}
	default:
		types := map[reflect.Kind]string{reflect.Bool: "boolean", reflect.Float64: "number"}
		out.Types = []string{cmp.Or(types[kind], "integer")}
	}
	return out
}

func (d descriptions) property(k key) *jsonschema.Schema {
	out := d.schemaOf(k)
	out.Description = d[k.path]
	if text := k.tag.Get("default"); text != "" && k.isScalar() {
		if k.kind() == reflect.String {
			text = strconv.Quote(text)
		}
		out.Default = json.RawMessage(text)
	}
	return out
}
