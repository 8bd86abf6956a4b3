package features

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"foundry/internal/parse"
)

// MetadataLabel is the label in which an image keeps the settings of its Features and devcontainers.
const MetadataLabel = "devcontainer.metadata"

const metadataFile = "devcontainer-feature.json"

// metadata is what a Feature says of itself.
type metadata struct {
	Options       map[string]struct{ Default *optionValue }
	ContainerEnv  variables
	DependsOn     Requests
	InstallsAfter []string
	LegacyIDs     []string
	labelEntry
}

func (m *metadata) read(data []byte) error {
	text, err := parse.Text(data)
	if err != nil {
		return err
	}
	value, err := parse.JSON(text)
	if err != nil {
		return err
	}
	err = json.Unmarshal(value.Pack(), m)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s can't be a JSON %s", cmp.Or(wrong.Field, "the whole"), wrong.Value)
	}
	return err
}

// variables keep the order in which they are written, since one may refer to another.
type variables []struct{ name, value string }

func (v *variables) UnmarshalJSON(raw []byte) error {
	var values map[string]optionValue
	written, err := parse.JSON(raw)
	if err != nil || json.Unmarshal(raw, &values) != nil {
		return errors.New(`containerEnv needs pairs, as in {"NAME": "value"}`)
	}
	if object, ok := written.Value.(*hujson.Object); ok {
		for _, member := range object.Members {
			name := member.Name.Value.(hujson.Literal).String()
			*v = append(*v, struct{ name, value string }{name, string(values[name])})
		}
	}
	return nil
}

// labelEntry is what a Feature adds to the image's label.
type labelEntry struct {
	ID                   string          `json:"id"`
	OnCreateCommand      json.RawMessage `json:"onCreateCommand,omitempty"`
	UpdateContentCommand json.RawMessage `json:"updateContentCommand,omitempty"`
	PostCreateCommand    json.RawMessage `json:"postCreateCommand,omitempty"`
	PostStartCommand     json.RawMessage `json:"postStartCommand,omitempty"`
	PostAttachCommand    json.RawMessage `json:"postAttachCommand,omitempty"`
	Entrypoint           json.RawMessage `json:"entrypoint,omitempty"`
	Mounts               json.RawMessage `json:"mounts,omitempty"`
	Privileged           json.RawMessage `json:"privileged,omitempty"`
	CapAdd               json.RawMessage `json:"capAdd,omitempty"`
	SecurityOpt          json.RawMessage `json:"securityOpt,omitempty"`
}

// LabelEntries splits the value of MetadataLabel, which is a list or one entry.
func LabelEntries(label string) (entries []json.RawMessage, err error) {
	if label = strings.TrimSpace(label); label == "" {
		return nil, nil
	}
	if !strings.HasPrefix(label, "[") {
		label = "[" + label + "]"
	}
	text, err := parse.Text([]byte(label))
	if err != nil {
		return nil, err
	}
	value, err := parse.JSON(text)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(value.Pack(), &entries)
	return entries, err
}
