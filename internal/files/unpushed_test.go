package files

import (
	"bytes"
	"testing"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree/worktreetest"
)

func TestAnUnpushedHeadIsKeptThoughItStandsInForTheBase(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 >a")
	box := p.NewBox("box")
	for want, tip := range []func() string{
		func() string { return p.Base },
		func() string { return box.CommitWork("echo 2 >a") },
	} {
		base, file := tip(), new(bytes.Buffer)
		var saved snapshot.Manifest
		worktreetest.NoError(t, safefs.WriteArchive(file, func(archive *safefs.Archive) (err error) {
			saved, err = Save(t.Context(), box.Checkout, archive, base, nil)
			return err
		}))
		if kept, err := KeepUnpushed(t.Context(), box.Checkout, t.TempDir(), file, saved); err != nil || len(kept) != want {
			t.Errorf("kept %q (%v), want %d", kept, err, want)
		}
	}
}
