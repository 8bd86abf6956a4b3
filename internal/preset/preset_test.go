package preset

import (
	"os"
	"testing"

	"foundry/internal/fault"
	"foundry/state"
)

func TestOnlyANewerFileIsSafeFromASave(t *testing.T) {
	store := Store{Home: state.Home(t.TempDir())}
	if replaced, err := store.Save("web", Preset{}); err != nil || replaced {
		t.Fatalf("the first save: replaced is %t, %v", replaced, err)
	}
	for content, code := range map[string]fault.Code{
		`{"version": 2}`: state.CodeNewerFormat,
		`{"vers`:         state.CodeDamaged,
	} {
		if err := os.WriteFile(store.path("web"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := store.Load("web"); fault.CodeOf(err) != code {
			t.Errorf("loading %s: %v", content, err)
		}
		_, refused := store.Save("web", Preset{})
		after, err := os.ReadFile(store.path("web"))
		if err != nil {
			t.Fatal(err)
		}
		if keep := code == state.CodeNewerFormat; (refused != nil) != keep || (string(after) == content) != keep {
			t.Errorf("saving over %s: %v, and it now holds %s", content, refused, after)
		}
	}
}
