package sandbox_test

import (
	"strings"
	"testing"

	"foundry/internal/files"
	"foundry/internal/sandbox"
	"foundry/internal/saved"
)

func TestOnlyTheOlderCheckpointsOfUpdatesAreRemoved(t *testing.T) {
	box := newWorld(t).create(request("box"))
	all, err := saved.ReadCheckpoints(box)
	check(t, err)
	const update = saved.BeforeUpdate
	for _, kind := range []saved.CheckpointKind{saved.Manual, update, saved.BeforeRewind, update, update, update} {
		_, err := all.Add(t.Context(), kind, "", files.SaveOptions{})
		check(t, err)
		sandbox.TrimUpdateCheckpoints(box, all)
	}
	left, err := sandbox.Checkpoints(box)
	check(t, err)
	var labels []string
	for _, checkpoint := range left {
		labels = append(labels, checkpoint.Label)
	}
	const want = "1 before-rewind-3 before-update-4 before-update-5 before-update-6"
	if got := strings.Join(labels, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
