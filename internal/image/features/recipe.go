// Package features turns a devcontainer's Features into a build context: it fetches them, checks them against their
// pins, and puts them in order. Their archives are hostile, and are never unpacked on the host. It runs nothing,
// talks to no engine, and may not decide on trust: only Recipe.Summarize is safe to call before that.
package features

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/project/fileset"
)

// Recipe says which Features to install on an image. It is stored.
type Recipe struct {
	// Dir is the folder of the repository from which local Features are named.
	Dir      string    `json:"dir"`
	Requests []Request `json:"requests"`
	// Order is overrideFeatureInstallOrder.
	Order []string `json:"order,omitempty"`
	// Lock pins Features, by their references as they are written.
	Lock map[string]Pin `json:"lock,omitempty"`
	// ContainerUser and RemoteUser are "" for the image's.
	ContainerUser string `json:"container_user,omitempty"`
	RemoteUser    string `json:"remote_user,omitempty"`
	// Digest is that of Summary, which the user has trusted.
	Digest string `json:"digest,omitempty"`
}

// Request is a Feature with the options that are chosen for it.
type Request struct {
	Ref     string            `json:"ref"`
	Options map[string]string `json:"options,omitempty"`
}

func (r Request) String() string {
	text := r.Ref
	for _, option := range slices.Sorted(maps.Keys(r.Options)) {
		text += fmt.Sprintf(" %s=%q", option, r.Options[option])
	}
	return text
}

// Pin is an entry of devcontainer-lock.json.
type Pin struct {
	// Integrity is the digest of a registry's manifest, or of a URL's archive.
	Integrity string `json:"integrity"`
}

// Requests is the value of "features" or "dependsOn", in the order of the references.
type Requests []Request

// UnmarshalJSON reads an object. A value is options, or a version by itself, or whether the Feature is wanted.
func (r *Requests) UnmarshalJSON(raw []byte) error {
	var values map[string]json.RawMessage
	if json.Unmarshal(raw, &values) != nil {
		return errors.New(`needs an object, as in {"./tools": {"version": "1"}}`)
	}
	for _, ref := range slices.Sorted(maps.Keys(values)) {
		request, value := Request{Ref: ref, Options: map[string]string{}}, values[ref]
		var options map[string]optionValue
		switch {
		case string(value) == "false":
			continue
		case string(value) == "true":
		case value[0] == '"':
			value = slices.Concat([]byte(`{"version":`), value, []byte("}"))
			fallthrough
		default:
			if json.Unmarshal(value, &options) != nil {
				return fmt.Errorf(`needs the options of %s as pairs, as in {"version": "1"}`, ref)
			}
		}
		for option, value := range options {
			request.Options[option] = string(value)
		}
		*r = append(*r, request)
	}
	return nil
}

// optionValue is text, or a number or truth value as it is written.
type optionValue string

func (v *optionValue) UnmarshalJSON(raw []byte) error {
	if strings.ContainsAny(string(raw[:1]), `"[{n`) {
		return json.Unmarshal(raw, (*string)(v))
	}
	*v = optionValue(raw)
	return nil
}

// Summary is what can be told of a recipe without asking any server.
type Summary struct {
	// Requests are the recipe's, and those that its local Features add.
	Requests []Request
	// Digest changes with anything of the repository's that the build depends on.
	Digest string
}

// Summarize reads the local Features, and contacts nothing. base names the image that they are meant for.
func (r Recipe) Summarize(ctx context.Context, repo fileset.Set, base string) (Summary, error) {
	graph := newGraph(r, repo, nil)
	if _, err := graph.addAll(ctx, r.Requests, nil); err != nil {
		return Summary{}, err
	}
	r.Digest = ""
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(r)
	fmt.Fprintf(hash, "%q", base)
	var summary Summary
	for _, feature := range graph.all {
		summary.Requests = append(summary.Requests, feature.request)
		fmt.Fprintf(hash, " %q", feature.digest)
	}
	summary.Digest = fmt.Sprintf("%x", hash.Sum(nil))
	return summary, err
}
