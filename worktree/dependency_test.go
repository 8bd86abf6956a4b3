package worktree_test

import (
	"fmt"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestOnlyASiblingSharesTheOwner(t *testing.T) {
	source := worktree.Source{
		Location: "/code/app", Origin: "git@github.com:Acme/app.git",
		Remotes: []worktree.NamedRemote{
			{Name: "lab", URL: "https://forge.test/group/sub/app"}, {Name: "disk", URL: "/srv/app.git"},
		},
	}
	for location, want := range map[string]bool{
		"https://github.com/acme/lib":            true,
		"ssh://git@GitHub.com:22/ACME/lib.git/":  true,
		"git@forge.test:group/sub/lib.git":       true,
		"https://forge.test/group/lib":           false,
		"https://forge.test/group/sub/deep/lib":  false,
		"https://forge.test:8443/group/sub/lib":  false,
		"https://github.com/acme2/lib":           false,
		"https://github.com/other/../acme/lib":   false,
		"https://github.com/acme/..":             false,
		"https://github.com/acme%2flib":          false,
		"https://github.com/acme/%2e%2e%2fother": false,
		"https://github.com@other.test/acme/lib": false,
		`https://other.test\@github.com/acme/x`:  false,
		"https://github.com.other.test/acme/lib": false,
		"/srv/lib.git":                           false,
		"file:///srv/lib.git":                    false,
	} {
		if got := worktree.SharesOwner(source, location); got != want {
			t.Errorf("%s: got %t, want %t", location, got, want)
		}
	}
}

func askDependencies(p worktreetest.Project, permit worktree.Permit) error {
	return worktree.AskDependencies(p.T.Context(), p.Mirror, p.Base, git.Transfer{}, permit)
}

func TestTheLimitsOnSubmodules(t *testing.T) {
	// The repository is its own submodule, so each commit has $2 times as many as the one before.
	const nest = `seq $2 |
		awk '{print "[submodule \"modules/m" $1 "\"]\npath = m" $1 "\nurl = ./"}' >.gitmodules
		git add .; for level in $(seq $1); do
			seq $2 | sed "s/.*/160000 $(git rev-parse HEAD)\tm&/" | git update-index --index-info; git commit -qm $level
		done`
	for _, c := range []struct {
		depth, width, asked int
		refusal             string
	}{
		{depth: 8, width: 1, asked: 8},
		{depth: 9, width: 1, refusal: "deeper than the limit of 8"},
		{depth: 8, width: 600, refusal: "more submodules than the limit of 1000"},
		{depth: 1, width: 15000, refusal: ".gitmodules has more sections than the limit of 1000"},
		{depth: 1, width: 30000, refusal: ".gitmodules is larger than the limit of 1 MiB"},
	} {
		t.Run(fmt.Sprint(c.depth, "x", c.width), func(t *testing.T) {
			p := newProject(t, "echo 1 >a", fmt.Sprint("set -- ", c.depth, c.width), nest)
			asked := 0
			err := askDependencies(p, func(worktree.Dependency) (bool, error) {
				asked++
				return true, nil
			})
			if c.refusal == "" && (err != nil || asked != c.asked) {
				t.Errorf("asked %d times, want %d: %v", asked, c.asked, err)
			}
			if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}

func TestTheLimitOnTheLinesOfGitmodules(t *testing.T) {
	for lines, refused := range map[int]bool{10_000: false, 10_001: true} {
		p := newProject(t, fmt.Sprintf(`yes '# line' | head -n %d >.gitmodules`, lines))
		if err := askDependencies(p, nil); (err != nil) != refused {
			t.Errorf("%d lines: got %v", lines, err)
		}
	}
}

func TestWhichSubmodulesOfACheckoutNeedTrust(t *testing.T) {
	const add = "git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib;"
	for script, want := range map[string]string{
		add: "",
		add + "git -C lib remote set-url origin /elsewhere": "",
		"git clone -q ~/lib;" + add:                         "",
		add + "git submodule -q deinit lib":                 "lib",
		// Another branch may have a symlink in its place.
		add + "mv lib aside; ln -s aside lib": "lib",
	} {
		p := newProject(t, "echo 1 >a", "git clone -q . ../lib", script)
		got := ""
		noError(t, askDependencies(p, func(d worktree.Dependency) (bool, error) {
			got += strings.TrimPrefix(d.Location, p.Home+"/")
			return false, nil
		}))
		if got != want {
			t.Errorf("after %s: asked for %q, want %q", script, got, want)
		}
	}
}
