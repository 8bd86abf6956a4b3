package sandbox

import (
	"os"
	"strings"
	"testing"
	"time"

	"foundry/internal/config"
	"foundry/internal/record"
	"foundry/state"
	"foundry/worktree/worktreetest"
)

func TestFeaturesAndProfilesAreAmongTheCaches(t *testing.T) {
	host := &record.Host{Home: state.Home(t.TempDir())}
	for _, folder := range []string{"features", "profiles"} {
		worktreetest.NoError(t, os.MkdirAll(host.Home.Cache(folder), 0o700))
		worktreetest.NoError(t, os.WriteFile(host.Home.Cache(folder, "entry"), nil, 0o600))
	}
	all, err := listCached(t.Context(), host)
	worktreetest.NoError(t, err)
	if len(all) != 2 || all[0].kind != kindFeature || all[1].kind != kindProfile {
		t.Errorf("got %+v", all)
	}
}

func TestPruneTakesTheOldestCachesUntilTheRestFits(t *testing.T) {
	now := time.Now()
	aged := func(name string, days time.Duration) cached {
		return cached{name: name, size: 10, lastUsed: now.Add(-days * 24 * time.Hour), needed: name == "mounted"}
	}
	all := []cached{
		aged("new", 1), aged("mounted", 90), aged("stale", 31), aged("old", 20), {name: "torn", useless: "x"},
	}
	for size, want := range map[config.Size]string{
		0: "stale torn", 30: "stale torn", 29: "stale torn old", 1: "stale torn old new",
	} {
		var names []string
		bounds := config.Cache{Keep: config.Duration(30 * 24 * time.Hour), MaxSize: size}
		for _, c := range pastBounds(all, bounds, now) {
			names = append(names, c.name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("with room for %d: got %q, want %q", size, got, want)
		}
	}
}
