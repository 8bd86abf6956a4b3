package worktree

import (
	"slices"
	"testing"

	"foundry/internal/git"
)

func TestReach(t *testing.T) {
	reach := AllowedRepos{Origin: Source{Origin: "git@github.com:Acme/App.git"}, Read: []string{"github.com/acme/*", "forge.test:8443/group/**"}}
	for address, want := range map[string]string{
		"github.com:443/acme/app":         "git@github.com:Acme/App.git",
		"github.com:443/ACME/APP.git/":    "git@github.com:Acme/App.git",
		"github.com:443/acme/lib.git":     "git@github.com:acme/lib.git",
		"github.com:443/acme/.github":     "git@github.com:acme/.github",
		"forge.test:8443/group/sub/lib":   "https://forge.test:8443/group/sub/lib",
		"forge.test:443/group/lib":        "",
		"forge.test:8443/group/../secret": "",
		"forge.test:8443/group/a.git/b":   "",
		"forge.test:8443/group/a%2e":      "",
		"forge.test:8443/group/a?b":       "",
		"forge.test:8443/group/-a":        "",
		"github.com:443/acme/a'b":         "",
		"github.com:443/acme/a/b":         "",
		"github.com:443/acme2/lib":        "",
		"github.com:444/acme/app":         "",
	} {
		if got, _ := reach.Find(address); got.Origin != want {
			t.Errorf("%s: got %q, want %q", address, got.Origin, want)
		}
		if _, got := reach.PushTarget(address); got != (want == reach.Origin.Origin) {
			t.Errorf("%s is the origin: %v", address, got)
		}
	}
	if got := reach.Hosts(); !slices.Equal(got, []string{"forge.test:8443", "github.com"}) {
		t.Errorf("hosts: %q", got)
	}
	if got := reach.Rewrites()["https://github.com/acme/"]; !slices.Contains(got, "git@github.com:acme/") || !slices.Contains(got, "ssh://git@github.com/acme/") {
		t.Errorf("rewrites: %q", got)
	}
}

func TestExplainLeavesOutLogins(t *testing.T) {
	failure := &git.Error{Verb: "fetch", Stderr: "helper: password=secret\nfatal: could not read Password for 'https://secret@forge.test'\n"}
	if got, want := git.Explain(failure), "git fetch: could not read Password for 'https://forge.test'"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
