package worktree

import (
	"cmp"
	"context"
	"regexp"
	"strings"
)

// LfsSettings returns what git-lfs may obey of the repository's .lfsconfig. A server
// that it names would be asked with the user's logins, so it counts as a submodule's URL does.
func (m *Mirror) LfsSettings(ctx context.Context, layout Layout) (settings []string, err error) {
	const file = ".lfsconfig"
	parsed, err := layout.Tree.ParseConfig(ctx, file)
	if err != nil {
		return nil, err
	}
	lfs := parsed.Section("lfs")
	for _, key := range []string{"fetchinclude", "fetchexclude"} {
		if lfs.HasOption(key) {
			settings = append(settings, "lfs."+key+"="+lfs.Option(key))
		}
	}
	server := cmp.Or(lfs.Option("url"), parsed.Section("remote").Subsection("origin").Option("lfsurl"))
	if server == "" {
		return settings, nil
	}
	permitted := m.Source.SharesOwner(strings.TrimSuffix(strings.TrimSuffix(server, "/"), "/info/lfs"))
	if !permitted {
		shown := regexp.MustCompile(`://[^/]*@`).ReplaceAllString(server, "://")
		permitted, err = layout.Permit.allows(Dependency{File: file, Key: "lfs.url", Location: shown})
	}
	if permitted {
		settings = append(settings, "lfs.url="+server)
	}
	return settings, err
}
