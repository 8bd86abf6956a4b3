package toolchain

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"foundry/internal/guest"
	"foundry/state"
	"foundry/worktree/worktreetest"
)

func TestEachAddedProgramHasAPackage(t *testing.T) {
	for _, name := range guest.AddedPrograms {
		worktreetest.NoError(t, programPackages[name].check())
	}
}

func TestAnUpdatedProgramStaysForTheSandboxesThatMayRunIt(t *testing.T) {
	home := state.Home(t.TempDir())
	p, entries := Programs{Root(home, "amd64")}, map[string]Entry{}
	add := func(version string, asLatest bool) {
		tool := programPackages["claude"].at(version)
		entries[version] = Entry{arch: "amd64", tool: tool}
		worktreetest.NoError(t, os.MkdirAll(filepath.Join(p.Root, tool.entry()), 0o755))
		worktreetest.NoError(t, p.publish(tool, "claude", asLatest))
	}
	add("1.0.0", true)
	add("2.0.0", true)
	add("3.0.0", false)
	before, after := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for _, c := range []struct {
		version, pin string
		made         time.Time
		want         bool
	}{
		{"1.0.0", "", before, true}, {"1.0.0", "", after, false}, {"2.0.0", "", after, true},
		{"3.0.0", "", after, false}, {"3.0.0", "3.0.0", after, true}, {"2.0.0", "3.0.0", before, false},
	} {
		if got := entries[c.version].Serves(home, map[string]string{"claude": c.pin}, c.made); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}

	if got := p.Version("claude", ""); got != "2.0.0" {
		t.Errorf("the latest is %q", got)
	}
	worktreetest.NoError(t, os.Remove(filepath.Join(p.Root, entryOf("claude", "2.0.0"))))
	if got := p.Version("claude", ""); got != "" {
		t.Errorf("after its removal, the latest is %q", got)
	}
}
