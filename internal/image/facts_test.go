package image

import (
	"errors"
	"os"
	"slices"
	"testing"

	"foundry/state"
	"foundry/worktree/worktreetest"
)

func TestAnImageIsLookedIntoOnce(t *testing.T) {
	t.Parallel()
	home, looks := state.Home(t.TempDir()), 0
	var failure error
	inspect := func(wantLooks int) {
		t.Helper()
		facts, err := Inspect(t.Context(), home, "sha256:1", func() (Facts, error) {
			looks++
			return Facts{Volumes: []string{"data/", "/tmp/../workspace/x"}}, failure
		})
		if !errors.Is(err, failure) || looks != wantLooks {
			t.Fatalf("got %v after %d looks, want %v after %d", err, looks, failure, wantLooks)
		}
		if err == nil && !slices.Equal(facts.Volumes, []string{"/data", "/workspace/x"}) {
			t.Errorf("the volumes are %q", facts.Volumes)
		}
	}
	failure = errors.New("no git")
	inspect(1)
	failure = nil
	inspect(2)
	inspect(2)
	for i, unusable := range []string{`{"version": 1}`, `{"vers`} {
		worktreetest.NoError(t, os.WriteFile(home.Cache("images", "1.json"), []byte(unusable), 0o600))
		inspect(3 + i)
	}
}

func TestAnImageCannotPutTheCertificatesMountInAHostFolder(t *testing.T) {
	t.Parallel()
	usual := UsualFacts().CABundle
	for found, want := range map[string]string{
		"/etc/pki/ca.pem": "/etc/pki/ca.pem", "/usr/share/ca.pem": "/usr/share/ca.pem",
		"": usual, "/workspace/ca.pem": usual, "/etc/../home/dev/ca.pem": usual,
	} {
		look := func() (Facts, error) { return Facts{CABundle: found}, nil }
		facts, err := Inspect(t.Context(), state.Home(t.TempDir()), "1", look)
		if err != nil || facts.CABundle != want {
			t.Errorf("for %q: got %q, %v", found, facts.CABundle, err)
		}
	}
}
