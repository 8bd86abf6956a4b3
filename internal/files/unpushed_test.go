package files

import (
	"bytes"
	"testing"
)

func TestAnUnpushedHeadIsKeptThoughItStandsInForTheBase(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.NewBox("box")
	for want, tip := range []func() string{
		func() string { return p.Base.Commit },
		func() string { return box.Commit("echo 2 >a") },
	} {
		base, file := tip(), new(bytes.Buffer)
		saved, err := sharedOf(box.Checkout).Save(t.Context(), file, SaveOptions{Base: base})
		noError(t, err)
		kept, err := KeepUnpushed(t.Context(), box.Checkout, t.TempDir(), file, saved)
		if err != nil || len(kept) != want {
			t.Errorf("kept %q (%v), want %d", kept, err, want)
		}
	}
}
