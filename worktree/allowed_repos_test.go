package worktree

import (
	"slices"
	"testing"
)

func TestAllowedRepos(t *testing.T) {
	repos := AllowedRepos{
		Origin: Source{Origin: "git@github.com:Acme/App.git"},
		Read:   []string{"github.com/acme/*", "forge.test:8443/group/**"},
	}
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
		if got, _ := repos.Find(address); got.Origin != want {
			t.Errorf("%s: got %q, want %q", address, got.Origin, want)
		}
		if _, got := repos.PushTarget(address); got != (want == repos.Origin.Origin) {
			t.Errorf("%s is the origin: %v", address, got)
		}
	}
	if got := repos.Hosts(); !slices.Equal(got, []string{"forge.test:8443", "github.com"}) {
		t.Errorf("hosts: %q", got)
	}
	got := repos.Rewrites()["https://github.com/acme/"]
	if !slices.Contains(got, "git@github.com:acme/") || !slices.Contains(got, "ssh://git@github.com/acme/") {
		t.Errorf("rewrites: %q", got)
	}
}
