package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	// enginesFolder, in the home, has a file for each engine on which the home may have left something.
	enginesFolder     = "engines"
	usedEngineVersion = 1
)

type usedEngine struct {
	Version int `json:"version"`
	backend.Endpoint
}

// EngineFile is where the home remembers an engine.
func (host *Host) EngineFile(at backend.Endpoint) string {
	return host.Home.Path(enginesFolder, fmt.Sprintf("%.6x.json", sha256.Sum256([]byte(at.Host))))
}

// RememberEngine comes before anything is made on an engine, so that cleanup looks there whatever its environment.
func (host *Host) RememberEngine(at backend.Endpoint) error {
	wanted := usedEngine{usedEngineVersion, at}
	// A file that can't be read is replaced.
	stored, err := state.ReadJSON[usedEngine](host.EngineFile(at), usedEngineVersion)
	if err == nil && stored == wanted {
		return nil
	}
	if err := errors.Join(host.Home.Create(), safefs.Dir(host.Home.Path(enginesFolder)).Make(0o700)); err != nil {
		return err
	}
	return state.WriteJSON(host.EngineFile(at), wanted)
}

// UsedEngines returns those that the home remembers, as far as it can read them.
func (host *Host) UsedEngines() (all []backend.Endpoint, err error) {
	files, err := safefs.Dir(host.Home.Path(enginesFolder)).ReadDir(".")
	err = safefs.IgnoreMissing(err)
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), ".json") {
			continue // it is being written
		}
		stored, unread := state.ReadJSON[usedEngine](host.Home.Path(enginesFolder, file.Name()), usedEngineVersion)
		if unread == nil {
			all = append(all, stored.Endpoint)
		} else if !errors.Is(unread, fs.ErrNotExist) {
			err = errors.Join(err, unread)
		}
	}
	return all, err
}
