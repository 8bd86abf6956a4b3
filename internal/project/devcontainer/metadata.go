package devcontainer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/image/features"
	"foundry/internal/parse"
)

// labelKeys are those that count in an image's label. It has no say in the image, and reads no file.
const labelKeys = `onCreateCommand updateContentCommand postCreateCommand postStartCommand mounts containerEnv
	remoteEnv containerUser remoteUser userEnvProbe forwardPorts portsAttributes otherPortsAttributes
	privileged capAdd securityOpt`

const maxEntries = 256

// ReadMetadata reads an image's label devcontainer.metadata: a Spec for each Feature and devcontainer
// that went into the image, the last with the last word. Their commands are optional.
func ReadMetadata(ctx context.Context, label string, variables Variables) ([]*Spec, error) {
	return parse.Run(ctx, func(ctx context.Context) (specs []*Spec, _ error) {
		entries, err := features.LabelEntries(label)
		if err != nil {
			return nil, err
		}
		if len(entries) > maxEntries {
			return nil, fmt.Errorf("it has more than %d entries", maxEntries)
		}
		var budget parse.Budget
		for _, entry := range entries {
			r := &reader{variables: variables, unset: map[string]bool{}, budget: budget}
			if err := cmp.Or(r.readEntry(ctx, entry), r.budget.Err()); err != nil {
				return nil, fmt.Errorf("%s: %w", r.File, err)
			}
			specs, budget = append(specs, &r.Spec), r.budget
		}
		return specs, nil
	})
}

func (r *reader) readEntry(ctx context.Context, entry json.RawMessage) error {
	var keys object
	var feature struct{ ID, Entrypoint string }
	r.File = "the image"
	if json.Unmarshal(entry, &keys) != nil || json.Unmarshal(entry, &feature) != nil {
		return errors.New(`an entry needs an object, in which "id" and "entrypoint" are text`)
	}
	if feature.ID != "" {
		r.File = fmt.Sprintf("the Feature %.200s", feature.ID)
	}
	known := strings.Fields(labelKeys)
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return !slices.Contains(known, key) })
	if err := r.readKeys(ctx, keys); err != nil {
		return err
	}
	switch {
	case feature.Entrypoint == "":
	case len(r.Refused) > 0:
		// Such as Docker's daemon, which would try for a long time.
		r.Rewritten = append(r.Rewritten, "its entrypoint is left out, with what it asked for")
	default:
		r.Start = append(r.stage("entrypoint", lifecycle{"": {"sh", "-c", feature.Entrypoint}}), r.Start...)
	}
	for _, stage := range slices.Concat(r.Create, r.Start) {
		for i := range stage {
			stage[i].Label, stage[i].Optional = stage[i].Label+" of "+r.File, true
		}
	}
	return nil
}

// MergeStages puts each of an image's stages before the own ones of the same key. An image that was
// built from this very devcontainer repeats its commands, which run only once.
func MergeStages(ofImage, own []Stage) []Stage {
	keys := []string{"entrypoint", "onCreateCommand", "updateContentCommand", "postCreateCommand", "postStartCommand"}
	rank := func(stage Stage) int {
		key, _, _ := strings.Cut(stage[0].Label, " ")
		if at := slices.Index(keys, key); at >= 0 {
			return at
		}
		return len(keys)
	}
	sameArgs := func(a, b Command) bool { return slices.Equal(a.Args, b.Args) }
	merged := append(slices.DeleteFunc(slices.Clone(ofImage), func(stage Stage) bool {
		return slices.ContainsFunc(own, func(other Stage) bool {
			return rank(other) == rank(stage) && slices.EqualFunc(other, stage, sameArgs)
		})
	}), own...)
	slices.SortStableFunc(merged, func(a, b Stage) int { return rank(a) - rank(b) })
	return merged
}
