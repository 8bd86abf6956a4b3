package config

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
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

// Item is one thing that a repository asks for and that needs trust.
type Item struct {
	// Value is complete, since the user must judge it. It is the repository's text: escape it to print it.
	Value
	// Content is whatever else the item depends on, such as a Dockerfile. It is hashed, never shown.
	Content []byte `json:"-"`
	// Separate has it trusted by itself, since flags decide whether a sandbox asks for it.
	Separate bool `json:"-"`
}

// Request is all that a repository asks for. Callers append their own items.
type Request []Item

// Request lists the widening settings of the repository's layers, and reads the files that they refer to.
func (l *Layers) Request() (Request, error) {
	request := Request{}
	for _, s := range l.settings {
		if !s.withheld {
			continue
		}
		readBase := l.repo.ReadBase
		if s.shown.Layer == Local {
			readBase = nil
		}
		content, err := s.paths.fingerprint(readBase)
		if err != nil {
			return nil, fault.New(fault.Config, "%s: read what %s refers to: %w", s.shown.Place(), s.shown.Key, err)
		}
		request = append(request, Item{Value: s.shown, Content: content})
	}
	return request, nil
}

// hashes has one hash for each separate item, and one for the rest.
func (r Request) hashes() (hashes []string) {
	var rest Request
	for _, item := range r {
		if item.Separate {
			hashes = append(hashes, Request{item}.hash())
		} else {
			rest = append(rest, item)
		}
	}
	if len(rest) > 0 {
		hashes = append(hashes, rest.hash())
	}
	return hashes
}

// hash ignores lines and order, so that tidying a file keeps its trust.
func (r Request) hash() string {
	lines := make([]string, len(r))
	for i, item := range r {
		lines[i] = fmt.Sprintf("%q %q %q %x\n", item.Layer, item.Key, item.Value.Value, sha256.Sum256(item.Content))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, ""))))
}
