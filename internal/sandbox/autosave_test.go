package sandbox

import (
	"slices"
	"testing"
)

func TestOnlyOldAutomaticCheckpointsGo(t *testing.T) {
	stored := func(label string, kind CheckpointKind, size int64) storedCheckpoint {
		return storedCheckpoint{Checkpoint: Checkpoint{Label: label, Kind: kind, Size: size}}
	}
	small := []storedCheckpoint{stored("a", Automatic, 1), stored("m", Manual, 1<<40), stored("r", BeforeRewind, 1), stored("b", Automatic, 1), stored("c", Automatic, 1)}
	for _, c := range []struct {
		all  []storedCheckpoint
		keep int64
		want []string
	}{
		{small, 3, nil},
		{small, 1, []string{"b", "a"}},
		{append(small, stored("huge", Automatic, automaticRoom+1)), 9, []string{"c", "b", "a"}},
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
