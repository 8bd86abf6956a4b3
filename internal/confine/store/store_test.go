package store

import (
	"os"
	"path/filepath"
	"testing"

	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree/worktreetest"
)

func TestACacheGoesOnlyOnceItsLastUserHas(t *testing.T) {
	home := state.Home(t.TempDir())
	first, err := Open(t.Context(), home, "app")
	worktreetest.NoError(t, err)
	second, err := Open(t.Context(), home, "app")
	worktreetest.NoError(t, err)
	worktreetest.NoError(t, os.MkdirAll(filepath.Join(CachesDir(home), removedPrefix+"old", "half"), 0o700))
	worktreetest.NoError(t, os.Mkdir(filepath.Join(first.Cache, "read-only"), 0o500))
	for _, user := range []*Store{first, second, nil} {
		all, err := Caches(home)
		worktreetest.NoError(t, err)
		for _, cache := range all {
			removed, err := cache.Remove()
			worktreetest.NoError(t, err)
			used := user != nil && !cache.Leftover
			if cache.InUse != used || removed == used || safefs.Exists(cache.Dir) != used {
				t.Errorf("%+v: removed is %t", cache, removed)
			}
		}
		if user != nil {
			worktreetest.NoError(t, user.Close())
		}
	}
	if left, err := os.ReadDir(CachesDir(home)); err != nil || len(left) > 0 || !safefs.Exists(first.Home) {
		t.Errorf("want the home, and no cache: %v, %v", left, err)
	}
}
