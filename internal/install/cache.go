package install

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	entryFile    = "entry.json"
	entryVersion = 1
	// The folders of an entry.
	workspaceFolder, homeFolder, hooksFolder = "workspace", "home", "hooks"

	// RetryAfter is how long a failure keeps the same install from being tried again.
	RetryAfter = time.Hour
	// unpinnedLife is how long packages serve whose versions no lock file fixed.
	unpinnedLife = 7 * 24 * time.Hour
	// mostCandidates bounds the entries of one key for which git is asked about descent.
	mostCandidates = 32
)

// Key stands for all that an install's result depends on, but the commit.
type Key string

// KeyOf sums up a value's JSON.
func KeyOf[T any](value T) (Key, error) {
	data, err := json.Marshal(value)
	return Key(fmt.Sprintf("%.16x", sha256.Sum256(data))), err
}

// Entry is what one install left, or the memory that it failed. It never changes.
type Entry struct {
	Version int `json:"version"`
	// Name says what it holds, for people.
	Name string `json:"name"`
	// Commit made it. It serves only that commit and its descendants: a hostile branch can't fill main's entry.
	Commit string `json:"commit"`
	// Registries sums up where its packages came from.
	Registries Key       `json:"registries"`
	Expires    time.Time `json:"expires,omitzero"`
	Failed     bool      `json:"failed,omitempty"`
	// Outputs are its paths in the workspace. Unignored are those among them that the project doesn't have git ignore.
	Outputs   []string `json:"outputs,omitempty"`
	Unignored []string `json:"unignored,omitempty"`
	// ActsOutside says that the install changed more than the entry holds.
	ActsOutside bool  `json:"acts_outside,omitempty"`
	Size        int64 `json:"size"`

	Key      Key       `json:"-"`
	Dir      string    `json:"-"`
	LastUsed time.Time `json:"-"`
}

// Whole reports whether the command that made the entry finished it.
func (e Entry) Whole() bool { return e.Version != 0 }

// Expired reports whether the entry serves nobody any more.
func (e Entry) Expired() bool { return !e.Expires.IsZero() && time.Now().After(e.Expires) }

// Query says which entries may serve a sandbox.
type Query struct {
	Key Key
	// Commit is the sandbox's base, and Repo has its history.
	Commit string
	Repo   git.Repo
	// Registries is "" for a sandbox that has none, and so takes any entry's.
	Registries Key
}

// Cache is a home's cached installs: a folder for each key, and in it one for each entry. An entry is whole once it
// has its entry.json.
type Cache struct{ Home state.Home }

func (c Cache) folder(parts ...string) string {
	return c.Home.Cache(append([]string{"installs"}, parts...)...)
}

// Use keeps prune from a key's entries while use runs.
func (c Cache) Use(ctx context.Context, key Key, use func() error) error {
	lock, err := state.AcquireShared(ctx, c.Home.Lock("install", string(key)), nil)
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// Find returns an entry that may serve, and prefers one that didn't fail. Its key must be in Use.
func (c Cache) Find(ctx context.Context, q Query) (_ Entry, found bool, err error) {
	entries, err := c.entries(q.Key)
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return !e.Whole() || e.Expired() || q.Registries != "" && e.Registries != q.Registries
	})
	rank := func(e Entry) int {
		if e.Failed {
			return 2
		} else if e.Commit != q.Commit {
			return 1
		}
		return 0
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(rank(a)-rank(b), b.LastUsed.Compare(a.LastUsed)) })
	for _, entry := range entries[:min(len(entries), mostCandidates)] {
		if entry.Commit != q.Commit {
			// Git fails for a commit that a mirror which was fetched anew no longer has.
			if descends, unknown := q.Repo.IsAncestor(ctx, entry.Commit, q.Commit); !descends || unknown != nil {
				continue
			}
		}
		markUsed := func(r *safefs.Root) error { return r.SetModTime(entryFile, time.Now()) }
		return entry, true, safefs.In(entry.Dir, markUsed)
	}
	return Entry{}, false, cmp.Or(err, context.Cause(ctx))
}

// Obtain is Find, or else has fill finish a new entry in its Dir. Commands that ask at the same time share one call.
func (c Cache) Obtain(
	ctx context.Context, q Query, waiting func(), fill func(*Entry) error,
) (entry Entry, err error) {
	entry, found, err := c.Find(ctx, q)
	if found || err != nil {
		return entry, err
	}
	err = state.WithLock(ctx, c.Home.Lock("installing", string(q.Key)), waiting, func() error {
		if entry, found, err = c.Find(ctx, q); found || err != nil {
			return err
		}
		entry, err = c.add(q, fill)
		return err
	})
	return entry, err
}

// add makes an entry, and first clears away those that killed commands left unfinished.
func (c Cache) add(q Query, fill func(*Entry) error) (Entry, error) {
	entry := Entry{Version: entryVersion, Commit: q.Commit, Registries: q.Registries, Key: q.Key}
	entry.Dir = c.folder(string(q.Key), rand.Text()[:12])
	others, err := c.entries(q.Key)
	for _, other := range others {
		if !safefs.Dir(other.Dir).Exists(entryFile) {
			err = errors.Join(err, safefs.RemoveAll(other.Dir))
		}
	}
	if err = errors.Join(err, safefs.Dir(entry.Dir).Make(0o700)); err == nil {
		err = fill(&entry)
	}
	switch {
	case err != nil:
	case entry.Failed:
		entry.Expires = time.Now().Add(RetryAfter)
		err = safefs.Dir(entry.Dir).RemoveAll(workspaceFolder, homeFolder, hooksFolder)
	default:
		// After a power cut, no entry.json may vouch for files that never reached the disk.
		err = state.SyncAll(entry.Dir)
	}
	if err == nil {
		err = state.WriteJSON(filepath.Join(entry.Dir, entryFile), entry)
	}
	if err != nil {
		return Entry{}, errors.Join(err, safefs.RemoveAll(entry.Dir), c.dropIfEmpty(q.Key))
	}
	return entry, nil
}
