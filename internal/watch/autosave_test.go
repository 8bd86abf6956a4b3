package watch

import (
	"slices"
	"testing"

	"foundry/internal/sandbox"
)

func TestOnlyOldAutomaticCheckpointsGo(t *testing.T) {
	stored := func(label string, kind sandbox.CheckpointKind, size int64) sandbox.StoredCheckpoint {
		return sandbox.StoredCheckpoint{Checkpoint: sandbox.Checkpoint{Label: label, Kind: kind, Size: size}}
	}
	small := []sandbox.StoredCheckpoint{stored("a", sandbox.Automatic, 1), stored("m", sandbox.Manual, 1<<40), stored("r", sandbox.BeforeRewind, 1), stored("b", sandbox.Automatic, 1), stored("c", sandbox.Automatic, 1)}
	for _, c := range []struct {
		all  []sandbox.StoredCheckpoint
		keep int64
		want []string
	}{
		{small, 3, nil},
		{small, 1, []string{"b", "a"}},
		{append(small, stored("huge", sandbox.Automatic, automaticRoom+1)), 9, []string{"c", "b", "a"}},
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
