package sandbox

import (
	"strings"
	"testing"
	"time"

	"foundry/internal/config"
)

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
