package state

import (
	"errors"
	"testing"
)

func TestAnIntentIsRecoveredOnlyOnceItsCommandIsGone(t *testing.T) {
	type change struct {
		Version int    `json:"version"`
		To      string `json:"to"`
	}
	home := Home(t.TempDir())
	recovered := func(outcome error) (seen string) {
		t.Helper()
		err := RecoverIntents(home, "move", 1, func(c change) error { seen += c.To; return outcome })
		if seen != "" && !errors.Is(err, outcome) || seen == "" && err != nil {
			t.Fatalf("recovery gave %v", err)
		}
		return seen
	}
	intent, err := RecordIntent(t.Context(), home, "move", "a", change{1, "first step"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if seen := recovered(nil); seen != "" {
		t.Errorf("a live command's intent was recovered: %q", seen)
	}
	if err := errors.Join(UpdateIntent(intent, change{1, "b"}), intent.Abandon()); err != nil {
		t.Fatal(err)
	}
	if _, err := RecordIntent(t.Context(), home, "move", "a", change{1, "c"}, nil); !errors.Is(err, ErrUnfinished) {
		t.Errorf("recording over an unfinished change gave %v", err)
	}
	if seen := recovered(errors.New("not yet")) + recovered(nil) + recovered(nil); seen != "bb" {
		t.Errorf("recovered %q, want a failed attempt and one that succeeds", seen)
	}
}
