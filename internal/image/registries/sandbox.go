package registries

import "slices"

// downloadsOnly starts a rule under which the gateway reads each request. It then sees a redirect to a storage
// host, and follows it. In a tunnel it would not.
const downloadsOnly = "GET,HEAD "

// public are the registries of tools that have no setting to read, or whose projects spell the host out.
var public = []string{
	"index.crates.io", "static.crates.io",
	"repo.maven.apache.org", "repo1.maven.org",
	"plugins.gradle.org", "plugins-artifacts.gradle.org",
	// The wrapper's distributions lie on GitHub.
	downloadsOnly + "services.gradle.org",
	// Gems are published on this host too.
	downloadsOnly + "rubygems.org", "index.rubygems.org",
	"api.nuget.org", "globalcdn.nuget.org",
}

// ubuntu has the sources of the many images that are built on it.
var ubuntu = []string{"archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com"}

// ForSandbox is Combine for a sandbox, which may install tools that neither the host nor its image has. It also
// trusts the gateway's CA, as the programs of the host may not.
func ForSandbox(host, image []Registry) Access {
	access, all := Combine(host, image), slices.Concat(host, image)
	for i, rule := range access.Allow {
		// Go's proxy keeps large modules elsewhere. A mirror that serves other tools too keeps its tunnel.
		unrelated := func(r Registry) bool { return r.Rule != rule || r.Kind == "go-sum" }
		users := slices.DeleteFunc(slices.Clone(all), unrelated)
		if len(users) > 0 && !slices.ContainsFunc(users, func(r Registry) bool { return r.Kind != "go" }) {
			access.Allow[i] = downloadsOnly + rule
		}
	}
	access.Allow = append(access.Allow, public...)
	if !slices.ContainsFunc(all, func(r Registry) bool { return r.Kind == "pip" || r.Kind == "uv" }) {
		access.Allow = append(append(access.Allow, PyPI), downloadHosts[PyPI]...)
	}
	slices.Sort(access.Allow)
	access.Allow = slices.Compact(access.Allow)
	return access
}

// KnownSources returns what an untrusted image may keep of its registries: the apt sources
// that are Ubuntu's, or that one of the trusted registries has too.
func KnownSources(image, trusted []Registry) []Registry {
	return slices.DeleteFunc(slices.Clone(image), func(source Registry) bool {
		same := func(r Registry) bool { return r.Rule == source.Rule }
		return source.Kind != "apt" || !slices.Contains(ubuntu, source.Rule) && !slices.ContainsFunc(trusted, same)
	})
}
