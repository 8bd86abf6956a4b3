package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/docker/go-units"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/install"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
)

// The kinds of cached thing.
const kindInstall, kindTool, kindFeature, kindProfile = "install", "tool", "feature", "profile"

// cached is an entry of the installs' cache or of the tool store, or a devcontainer's Feature or profile.
type cached struct {
	kind, name string
	size       int64
	lastUsed   time.Time
	// needed says that a sandbox or a command has it mounted. useless is why nothing will use it again.
	needed  bool
	useless string
	remove  func(context.Context) (removed bool, err error)
}

func listCached(ctx context.Context, host *record.Host) (all []cached, err error) {
	cache := install.Cache{Home: host.Home}
	installs, err := cache.List()
	if err != nil {
		return nil, err
	}
	for _, entry := range installs {
		c := cached{kind: kindInstall, size: entry.Size, lastUsed: entry.LastUsed}
		c.name = fmt.Sprintf("%s at %.10s", entry.Name, entry.Commit)
		c.remove = func(context.Context) (bool, error) { return cache.Remove(entry) }
		switch {
		case !entry.Whole():
			c.name, c.useless = filepath.Base(entry.Dir), "no command has finished it"
		case entry.Failed:
			c.useless = "it only notes that the install failed"
		case entry.Expired():
			c.useless = "no lock file fixed its versions, and newer ones may be out"
		}
		all = append(all, c)
	}
	tools, err := plan.StoredTools(ctx, host)
	for _, entry := range tools {
		all = append(all, cached{
			kind: kindTool, name: entry.Name, size: entry.Size, lastUsed: entry.LastUsed, needed: len(entry.UsedBy) > 0,
			remove: func(ctx context.Context) (bool, error) { return plan.RemoveStoredTool(ctx, host, entry) },
		})
	}
	features, unread := listFiles(kindFeature, safefs.Dir(host.Home.Cache("features")))
	err = errors.Join(err, unread)
	profiles, unread := listFiles(kindProfile, safefs.Dir(host.Home.Cache("profiles")))
	return slices.Concat(all, features, profiles), errors.Join(err, unread)
}

// listFiles lists a cache in which each entry is one file, whose time is that of its last use.
func listFiles(kind string, dir safefs.Dir) (all []cached, err error) {
	files, err := dir.ReadDir(".")
	for _, file := range files {
		if info, gone := dir.Lstat(file.Name()); gone == nil {
			all = append(all, cached{
				kind: kind, name: file.Name(), size: info.Size(), lastUsed: info.ModTime(),
				remove: func(context.Context) (bool, error) { return true, dir.RemoveAll(file.Name()) },
			})
		}
	}
	return all, safefs.IgnoreMissing(err)
}

// caches finds the cached installs and tools, and the caches of `foundry run`, that are past the bounds.
func (f *orphanFinder) caches(ctx context.Context, bounds config.Cache) error {
	all, err := listCached(ctx, f.host)
	if err != nil {
		return err
	}
	ofRun, err := listRunCaches(ctx, f.host.Home)
	f.addPastBounds(append(all, ofRun...), bounds)
	return err
}

func (f *orphanFinder) addPastBounds(all []cached, bounds config.Cache) {
	for _, c := range pastBounds(all, bounds, time.Now()) {
		reason := fmt.Sprintf("%s (%s)", c.useless, units.HumanSize(float64(c.size)))
		f.add(c.kind, c.name, reason, func(ctx context.Context) error {
			removed, err := c.remove(ctx)
			return cmp.Or(err, fault.OnlyIf(!removed, ErrInUse))
		})
	}
}

// pastBounds picks what is useless or too old, and then what has been unused for longest, until the rest fits.
// Each has its reason in useless.
func pastBounds(all []cached, bounds config.Cache, now time.Time) (picked []cached) {
	var kept []cached
	var total int64
	for _, c := range all {
		if c.useless == "" && !c.needed && now.Sub(c.lastUsed) >= time.Duration(bounds.Keep) {
			c.useless = "nothing has used it for longer than cache.keep"
		}
		if c.useless != "" {
			picked = append(picked, c)
		} else {
			kept, total = append(kept, c), total+c.size
		}
	}
	slices.SortStableFunc(kept, func(a, b cached) int { return a.lastUsed.Compare(b.lastUsed) })
	for _, c := range kept {
		if !c.needed && bounds.MaxSize > 0 && total > int64(bounds.MaxSize) {
			c.useless, total = "the caches are larger than cache.max_size", total-c.size
			picked = append(picked, c)
		}
	}
	return picked
}
