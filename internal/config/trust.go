package config

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/safefs"
	"foundry/state"
)

const (
	trustVersion = 1
	// Branches of one repository differ in what they ask for, so several requests are trusted at once.
	maxHashes = 256
	maxGrants = 1024
)

// Trust records which of one repository's requests the user has granted.
type Trust struct {
	Home state.Home
	// Repo is the repository's key, and Location its path or URL, which only List needs.
	Repo, Location string
}

// Only Hashes grant anything. The rest is for people, and a file that an older foundry wrote lacks it.
type trustFile struct {
	Version int `json:"version"`
	// Hashes are those of the granted requests, the newest last.
	Hashes   []string `json:"hashes"`
	Location string   `json:"location,omitempty"`
	Grants   []Grant  `json:"grants,omitempty"`
}

// Grant is an item that the user has granted, without secrets. Its JSON is a contract.
type Grant struct {
	Value
	At   time.Time `json:"granted_at"`
	Hash string    `json:"hash,omitempty"`
}

// setting is the same for two versions of one item.
func (g Grant) setting() Value { return Value{Key: g.Key, Value: g.Value.Value, Source: g.Source} }

func grantOf(item Item) Grant { return Grant{Value: item.Summary().Value, Hash: Request{item}.hash()} }

func (t Trust) path() string { return t.Home.Path("trust", url.PathEscape(t.Repo)+".json") }

func (t Trust) read() (trustFile, error) {
	return state.ReadJSONOr(t.path(), trustVersion, trustFile{})
}

// Mark sets the status of each item.
func (t Trust) Mark(request Request) error {
	if len(request) == 0 {
		return nil
	}
	file, err := t.read()
	if err != nil {
		return err
	}
	exact, similar := map[string]bool{}, map[Value]bool{}
	for _, grant := range file.Grants {
		exact[grant.Hash], similar[grant.setting()] = true, true
	}
	for i, hash := range request.hashes() {
		switch item := &request[i]; {
		case slices.Contains(file.Hashes, hash):
			item.Status = Granted
		case exact[grantOf(*item).Hash]:
			item.Status = Unchanged
		case similar[grantOf(*item).setting()]:
			item.Status = Changed
		default:
			item.Status = New
		}
	}
	return nil
}

// Status returns that of a separate item.
func (t Trust) Status(item Item) (Status, error) {
	request := Request{item}
	err := t.Mark(request)
	return request[0].Status, err
}

// Add trusts exactly this request.
func (t Trust) Add(ctx context.Context, request Request) error {
	if len(request) == 0 {
		return nil
	}
	return t.withLock(ctx, func() error {
		file, err := t.read()
		if err != nil {
			return err
		}
		now := time.Now().UTC().Truncate(time.Second)
		for _, item := range request {
			grant := grantOf(item)
			grant.At = now
			file.Grants = append(file.Grants, grant)
		}
		file.Grants = newest(file.Grants, maxGrants, func(grant Grant) string { return grant.Hash })
		hashes := slices.Concat(file.Hashes, request.hashes())
		file.Hashes = newest(hashes, maxHashes, func(hash string) string { return hash })
		file.Version, file.Location = trustVersion, cmp.Or(t.Location, file.Location)
		if err := os.MkdirAll(filepath.Dir(t.path()), 0o700); err != nil {
			return err
		}
		return state.WriteJSON(t.path(), file)
	})
}

// newest returns the last items of all, each once, and no more than most.
func newest[T any, ID comparable](all []T, most int, id func(T) ID) []T {
	kept, seen := []T{}, map[ID]bool{}
	for _, item := range slices.Backward(all) {
		if !seen[id(item)] && len(kept) < most {
			kept, seen[id(item)] = append(kept, item), true
		}
	}
	slices.Reverse(kept)
	return kept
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

// Resolve notes in the layers which of their settings are granted, and resolves them.
func (t Trust) Resolve(layers *Layers) (Result, error) {
	var asking []*setting
	for i := range layers.settings {
		if s := &layers.settings[i]; s.withheld {
			s.status, asking = New, append(asking, s)
		}
	}
	// The files that the repository names are read only if something of it was trusted before.
	if len(asking) == 0 || !safefs.Exists(t.path()) {
		return layers.Resolve(false)
	}
	request, err := layers.Request()
	if err == nil {
		err = t.Mark(request)
	}
	if err != nil {
		return Result{}, err
	}
	for i, s := range asking {
		s.status = request[i].Status
	}
	return layers.Resolve(false)
}

func (t Trust) withLock(ctx context.Context, change func() error) error {
	return state.WithLock(ctx, t.Home.Lock("config", "trust"), nil, change)
}

// Trusted is a repository that has grants. Its JSON is a contract.
type Trusted struct {
	// Location is the same as Key if an older foundry made all the grants. Those are not in Grants either.
	Location string  `json:"repo"`
	Key      string  `json:"key"`
	Grants   []Grant `json:"items"`
}

// ListTrusted returns the home's trusted repositories, and an error for those that can't be read.
func ListTrusted(home state.Home) (all []Trusted, err error) {
	entries, err := os.ReadDir(home.Path("trust"))
	errs := []error{safefs.IgnoreMissing(err)}
	for _, entry := range entries {
		name, isFile := strings.CutSuffix(entry.Name(), ".json")
		key, err := url.PathUnescape(name)
		if !isFile || err != nil {
			continue
		}
		file, err := Trust{Home: home, Repo: key}.read()
		grants := newest(file.Grants, maxGrants, Grant.setting)
		for i := range grants {
			grants[i].Hash = ""
		}
		all, errs = append(all, Trusted{cmp.Or(file.Location, key), key, grants}), append(errs, err)
	}
	return all, errors.Join(errs...)
}
