package registries

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"foundry/state"
)

const cacheVersion = 1

type cacheFile struct {
	Version int `json:"version"`
	// Key is a hash of all that the answer depends on.
	Key        string     `json:"key"`
	Expires    time.Time  `json:"expires,omitzero"`
	Registries []Registry `json:"registries"`
}

// Runner runs a script with `sh -c` somewhere, and returns its standard output.
type Runner func(ctx context.Context, script string) ([]byte, error)

// InImage returns an image's registries. It calls run once for each image id,
// in a container that has the image's own environment.
func InImage(ctx context.Context, home state.Home, imageID string, run Runner) ([]Registry, error) {
	return cached(ctx, home, "image-"+url.QueryEscape(imageID), cacheFile{}, run)
}

// cached fills in fresh's registries, unless the stored file has its key.
func cached(ctx context.Context, home state.Home, name string, fresh cacheFile, run Runner) ([]Registry, error) {
	path := home.Cache("registries", name+".json")
	fresh.Version, fresh.Key = cacheVersion, fmt.Sprintf("%x", sha256.Sum256([]byte(script+fresh.Key)))
	if registries, ok := stored(path, fresh.Key); ok {
		return registries, nil
	}
	// Of twenty commands started at once, one asks the tools.
	err := state.WithLock(ctx, home.Lock("registries", name), nil, func() error {
		var ok bool
		if fresh.Registries, ok = stored(path, fresh.Key); ok {
			return nil
		}
		output, err := run(ctx, script)
		if err != nil {
			return fmt.Errorf("look for package registries: %w", err)
		}
		if fresh.Registries, err = Parse(output); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return state.WriteJSON(path, fresh)
	})
	return fresh.Registries, err
}

// stored treats a file that can't be read as a miss, since it can be made again.
func stored(path, key string) ([]Registry, bool) {
	file, err := state.ReadJSON[cacheFile](path, cacheVersion)
	return file.Registries, err == nil && file.Key == key && (file.Expires.IsZero() || time.Now().Before(file.Expires))
}
