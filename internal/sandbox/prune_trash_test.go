package sandbox_test

import (
	"testing"

	"foundry/internal/sandbox"
	"foundry/internal/saved"
)

func TestOneEntryOfTheTrashIsPurgedByANameOrAnIDThatLeavesNoDoubt(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"twin", "twin", "single"} {
		check(t, sandbox.Destroy(t.Context(), w.create(request(name)), sandbox.DestroyOptions{}).Err)
	}
	_, err := sandbox.TrashOrphans(t.Context(), w.host, []string{"single", "twin"})
	contains(t, err, `2 sandboxes named "twin"`)
	_, err = sandbox.TrashOrphans(t.Context(), w.host, []string{"absent"})
	contains(t, err, "absent")

	before, err := saved.Trash(w.host)
	check(t, err)
	found, err := sandbox.TrashOrphans(t.Context(), w.host, []string{"single", before[1].ID})
	check(t, err)
	for _, orphan := range found {
		contains(t, orphan.Reason, "it holds")
		check(t, orphan.Remove(t.Context()))
	}
	after, err := saved.Trash(w.host)
	if check(t, err); len(after) != 1 || after[0].ID != before[2].ID {
		t.Errorf("the trash has %v, want only %s", after, before[2].ID)
	}
}
