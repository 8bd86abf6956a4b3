package worktree

import (
	"path/filepath"
	"testing"

	"foundry/internal/safefs"
)

func TestAnUnpushedHeadIsKeptThoughItStandsInForTheBase(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.box("box")
	for want, tip := range []func() string{
		func() string { return p.base },
		func() string { return box.commit("echo 2 >a") },
	} {
		base, file := tip(), filepath.Join(t.TempDir(), "archive")
		var saved Snapshot
		noError(t, safefs.WriteArchive(file, func(archive *safefs.Archive) (err error) {
			saved, err = box.Save(t.Context(), archive, base, nil)
			return err
		}))
		if kept, err := box.KeepUnpushed(t.Context(), t.TempDir(), file, saved); err != nil || len(kept) != want {
			t.Errorf("kept %q (%v), want %d", kept, err, want)
		}
	}
}
