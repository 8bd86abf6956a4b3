package devcontainer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"foundry/internal/image/features"
	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// readFeatures returns nil if the file asks for none.
func (r *reader) readFeatures(ctx context.Context, requests, order json.RawMessage) (*features.Recipe, error) {
	if requests == nil || isEmpty(requests) {
		return nil, nil
	}
	recipe := &features.Recipe{Dir: path.Dir(r.File), ContainerUser: r.ContainerUser, RemoteUser: r.RemoteUser}
	if err := json.Unmarshal(requests, (*features.Requests)(&recipe.Requests)); err != nil {
		return nil, fmt.Errorf("features %w", err)
	}
	if len(recipe.Requests) == 0 {
		return nil, nil
	}
	for _, request := range recipe.Requests {
		for option, value := range request.Options {
			request.Options[option] = r.expand(value)
		}
	}
	if order != nil && json.Unmarshal(order, &recipe.Order) != nil {
		return nil, errors.New("overrideFeatureInstallOrder needs a list of Features")
	}
	lockFile := strings.TrimSuffix(r.File, ".json") + "-lock.json"
	var err error
	if recipe.Lock, err = readLock(ctx, r.set, lockFile); err != nil {
		return nil, fmt.Errorf("%s: %w", lockFile, err)
	}
	return recipe, nil
}

func readLock(ctx context.Context, set fileset.Set, name string) (map[string]features.Pin, error) {
	text, err := fileset.ReadText(ctx, set, name)
	// An empty file asks the reference CLI to write one.
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(string(text)) == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value, err := parse.JSON(text)
	if err != nil {
		return nil, err
	}
	var lock struct{ Features map[string]features.Pin }
	if json.Unmarshal(value.Pack(), &lock) != nil {
		return nil, errors.New(`it needs "features", with an object for each`)
	}
	for ref, pin := range lock.Features {
		if pin.Integrity == "" {
			return nil, fmt.Errorf(`%s has no "integrity"`, ref)
		}
	}
	return lock.Features, nil
}
