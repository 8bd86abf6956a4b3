package config

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"foundry/internal/safefs"
	"foundry/state"
)

const (
	trustVersion = 1
	// Branches of one repository differ in what they ask for, so several requests are trusted at once.
	maxHashes = 256
)

// Trust records which of one repository's requests the user has granted.
type Trust struct {
	Home state.Home
	// Repo is the repository's key.
	Repo string
}

type trustFile struct {
	Version int `json:"version"`
	// Hashes are those of the granted requests, the newest last.
	Hashes []string `json:"hashes"`
}

func (t Trust) path() string { return t.Home.Path("trust", url.PathEscape(t.Repo)+".json") }

func (t Trust) storedHashes() ([]string, error) {
	file, err := state.ReadJSONOr(t.path(), trustVersion, trustFile{})
	return file.Hashes, err
}

// Check reports whether exactly this request was granted. An empty one needs no grant.
func (t Trust) Check(request Request) (bool, error) {
	if len(request) == 0 {
		return true, nil
	}
	hashes, err := t.storedHashes()
	isNew := func(hash string) bool { return !slices.Contains(hashes, hash) }
	return err == nil && !slices.ContainsFunc(request.hashes(), isNew), err
}

// Add trusts exactly this request.
func (t Trust) Add(ctx context.Context, request Request) error {
	if len(request) == 0 {
		return nil
	}
	return t.withLock(ctx, func() error {
		hashes, err := t.storedHashes()
		if err != nil {
			return err
		}
		fresh := request.hashes()
		hashes = slices.DeleteFunc(hashes, func(old string) bool { return slices.Contains(fresh, old) })
		hashes = append(hashes, fresh...)
		if err := os.MkdirAll(filepath.Dir(t.path()), 0o700); err != nil {
			return err
		}
		return state.WriteJSON(t.path(), trustFile{trustVersion, hashes[max(0, len(hashes)-maxHashes):]})
	})
}

// Revoke withdraws every grant, and reports whether there was one.
func (t Trust) Revoke(ctx context.Context) (revoked bool, err error) {
	err = t.withLock(ctx, func() error {
		if err := os.Remove(t.path()); err != nil {
			return safefs.IgnoreMissing(err)
		}
		revoked = true
		return state.SyncDir(filepath.Dir(t.path()))
	})
	return revoked, err
}

// Resolve is Layers.Resolve with the stored trust in the layers' request and the extra items.
func (t Trust) Resolve(layers *Layers, extra ...Item) (result Result, trusted bool, err error) {
	if len(extra) == 0 && !slices.ContainsFunc(layers.settings, func(s setting) bool { return s.withheld }) {
		trusted = true
	} else if trusted, err = t.covers(layers, extra); err != nil {
		return Result{}, false, err
	}
	result, err = layers.Resolve(trusted)
	return result, trusted, err
}

// covers reads the files that the repository names only if something of it was trusted before.
func (t Trust) covers(layers *Layers, extra []Item) (bool, error) {
	if hashes, err := t.storedHashes(); len(hashes) == 0 {
		return false, err
	}
	request, err := layers.Request()
	if err != nil {
		return false, err
	}
	return t.Check(append(request, extra...))
}

func (t Trust) withLock(ctx context.Context, change func() error) error {
	return state.WithLock(ctx, t.Home.Lock("config", "trust"), nil, change)
}
