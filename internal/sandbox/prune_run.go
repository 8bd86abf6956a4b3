package sandbox

import (
	"cmp"
	"context"
	"errors"

	"foundry/internal/config"
	"foundry/internal/confine/store"
	"foundry/internal/safefs"
	"foundry/state"
)

const kindRunCache = "cache"

// listRunCaches lists the caches of `foundry run`, one for each repository.
func listRunCaches(ctx context.Context, home state.Home) (all []cached, err error) {
	found, err := store.Caches(home)
	if err != nil {
		return nil, err
	}
	for _, cache := range found {
		c := cached{kind: kindRunCache, name: cache.Key, lastUsed: cache.LastUsed, needed: cache.InUse}
		c.remove = func(context.Context) (bool, error) { return cache.Remove() }
		if cache.Leftover {
			c.useless = "its removal was cut short"
		}
		walking, cancel := context.WithTimeout(ctx, measureTimeout)
		c.size, err = safefs.DiskUse(walking, cache.Dir)
		cancel()
		// A command may make files without end, or move what is being counted. What was counted by then must do.
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, safefs.ErrChanged) {
			err = nil
		}
		if err := cmp.Or(context.Cause(ctx), safefs.IgnoreMissing(err)); err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

// withoutEngine is Orphans for those who use only `foundry run`, and may have no engine. For others it fails with down.
func (f *orphanFinder) withoutEngine(ctx context.Context, bounds config.Cache, down error) ([]Orphan, error) {
	home := f.host.Home
	boxes, err := home.Names("sandboxes")
	if err != nil || len(boxes) > 0 || f.options != (PruneOptions{}) || !safefs.Exists(store.CachesDir(home)) {
		return nil, errors.Join(down, err)
	}
	f.host.Report.Note("no engine answers, so only the caches of `foundry run` are pruned")
	all, err := listRunCaches(ctx, home)
	f.addPastBounds(all, bounds)
	return f.found, err
}
