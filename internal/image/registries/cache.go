package registries

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/state"
)

const (
	cacheVersion = 1
	// partialLife lets the commands that have waited for a silent tool go on, and a later one ask it again.
	partialLife = 2 * time.Minute
)

type cacheFile struct {
	Version int `json:"version"`
	// Key is a hash of all that the answer depends on.
	Key        string     `json:"key"`
	Expires    time.Time  `json:"expires,omitzero"`
	Registries []Registry `json:"registries"`
	// Silent names the tools whose answers are missing.
	Silent []string `json:"silent,omitempty"`
}

// Runner runs a script with `sh -c` somewhere, and returns its standard output, even with an error.
type Runner func(ctx context.Context, script string) ([]byte, error)

// InImage returns an image's registries. It calls run once for each image id, in a container that has the image's
// own environment. A tool that hangs or breaks is a warning, and is asked again a little later.
func InImage(
	ctx context.Context, home state.Home, imageID string, run Runner, report progress.Reporter,
) ([]Registry, error) {
	answer, err := cached(ctx, home, "image-"+url.QueryEscape(imageID), cacheFile{}, run)
	answer.warn(report, "in the image")
	return answer.Registries, err
}

func (f cacheFile) warn(report progress.Reporter, where string) {
	if len(f.Silent) > 0 {
		report.Warn("%s %s gave no answer when asked for package registries; if one is refused, allow it by name",
			strings.Join(f.Silent, ", "), where)
	}
}

// cached fills in fresh, unless the stored file has its key.
func cached(ctx context.Context, home state.Home, name string, fresh cacheFile, run Runner) (cacheFile, error) {
	path := home.Cache("registries", name+".json")
	fresh.Version, fresh.Key = cacheVersion, fmt.Sprintf("%x", sha256.Sum256([]byte(script+fresh.Key)))
	if file, ok := stored(path, fresh.Key); ok {
		return file, nil
	}
	// Of twenty commands started at once, one asks the tools.
	err := state.WithLock(ctx, home.Lock("registries", name), nil, func() error {
		if file, ok := stored(path, fresh.Key); ok {
			fresh = file
			return nil
		}
		output, err := run(ctx, script)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// An engine that can't start a container is no tool's fault, and may be back at once.
		if len(output) == 0 && fault.CodeOf(err) == fault.Engine {
			return fmt.Errorf("look for package registries: %w", err)
		}
		// The output tells of any other failure, and names the tool too.
		if fresh.Registries, fresh.Silent = Parse(output); len(fresh.Silent) > 0 {
			fresh.Expires = time.Now().Add(partialLife)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return state.WriteJSON(path, fresh)
	})
	return fresh, err
}

// stored treats a file that can't be read as a miss, since it can be made again.
func stored(path, key string) (cacheFile, bool) {
	file, err := state.ReadJSON[cacheFile](path, cacheVersion)
	return file, err == nil && file.Key == key && (file.Expires.IsZero() || time.Now().Before(file.Expires))
}
