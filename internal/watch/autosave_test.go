package watch

import (
	"slices"
	"testing"

	"foundry/internal/saved"
)

func TestOnlyOldAutomaticCheckpointsGo(t *testing.T) {
	stored := func(label string, kind saved.CheckpointKind, size int64) saved.CheckpointEntry {
		return saved.CheckpointEntry{Checkpoint: saved.Checkpoint{Label: label, Kind: kind, Size: size}}
	}
	small := []saved.CheckpointEntry{
		stored("a", saved.Automatic, 1), stored("m", saved.Manual, 1<<40), stored("r", saved.BeforeRewind, 1),
		stored("b", saved.Automatic, 1), stored("c", saved.Automatic, 1),
	}
	for _, c := range []struct {
		all  []saved.CheckpointEntry
		keep int64
		want []string
	}{
		{small, 3, nil},
		{small, 1, []string{"b", "a"}},
		{append(small, stored("huge", saved.Automatic, automaticRoom+1)), 9, []string{"c", "b", "a"}},
	} {
		var got []string
		for _, old := range surplus(c.all, c.keep) {
			got = append(got, old.Label)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("keeping %d of %d drops %q, want %q", c.keep, len(c.all), got, c.want)
		}
	}
}
