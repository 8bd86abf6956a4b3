package registries

import (
	"slices"
	"testing"
)

func TestASandboxReachesTheRegistriesOfToolsThatNobodyHas(t *testing.T) {
	for _, c := range []struct{ host, want, not []string }{
		{nil, []string{"pypi.org", "files.pythonhosted.org", "repo.maven.apache.org", "static.crates.io"}, nil},
		{[]string{"pip https://pip.example"}, []string{"pip.example", "plugins.gradle.org"}, []string{"pypi.org"}},
		{
			[]string{"go https://go.example", "go-sum https://go.example", "go-sum https://sum.example"},
			[]string{"GET,HEAD go.example", "sum.example"}, []string{"go.example"},
		},
		{[]string{"go https://all.example/go", "npm https://all.example/npm"}, []string{"all.example"}, nil},
	} {
		var allowed []string
		for _, rule := range ForSandbox(parsed(t, c.host...), nil).Rules(nil) {
			allowed = append(allowed, rule.String())
		}
		for _, rule := range slices.Concat(c.want, c.not) {
			if slices.Contains(allowed, rule) != slices.Contains(c.want, rule) {
				t.Errorf("with %q, %s is wrong in %q", c.host, rule, allowed)
			}
		}
	}
}

func TestAnUntrustedImageKeepsOnlyTheSourcesThatAreKnown(t *testing.T) {
	image := parsed(t, "apt http://debs.example/main", "apt http://theirs.example", "apt http://ports.ubuntu.com",
		"npm https://debs.example/npm")
	kept := KnownSources(image, parsed(t, "apt http://debs.example/"))
	if want := parsed(t, "apt http://debs.example/main", "apt http://ports.ubuntu.com"); !slices.Equal(kept, want) {
		t.Errorf("got %v", kept)
	}
}
