package snapshot

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

func TestOnlyWhatGitIgnoresIsTakenForIgnored(t *testing.T) {
	exact := []string{
		"a/**", "a/*", "/*", "*", "*/", "a", "b/", "/a/b", "**/b",
		"a/**/b", "**/a/b/", "a/**/", "*.o", "[!a]", "[a-b]", "?.o", "{a,b}", "b/x.o  ", `x.o\ `,
	}
	line := rapid.Custom(func(r *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!"}).Draw(r, "sign") + rapid.SampledFrom(exact).Draw(r, "glob")
	})
	files := []string{"a/a/b/x.o", "a/b/a", "a/b/x.o", "a/x.o", "b/a/b", "b/x.o", "x.o", "x.o ", "{a,b}"}
	cases := []string{"a/**\n!a/b/\n!a/b/**", "*.o\n![[:alpha:]].o"}
	for seed := range 100 {
		cases = append(cases, strings.Join(rapid.SliceOfN(line, 1, 4).Example(seed), "\n"))
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	for i, rules := range cases {
		must(safefs.Dir(dir).WriteFile(fmt.Sprint(i, "/", ".gitignore"), []byte(rules), 0o644))
		for _, name := range files {
			must(safefs.Dir(dir).WriteFile(fmt.Sprint(i, "/", name), nil, 0o644))
		}
	}
	shell := exec.Command("sh", "-ec", "git init -q; git ls-files -z --others --exclude-per-directory=.gitignore")
	shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := shell.Output()
	must(err)
	work := git.Fields(string(out))

	filter := newFilter(Workspace{Files: Folder{Path: dir}, GitDir: Folder{Path: dir + "/.git"}})
	must(safefs.Walk(t.Context(), dir, func(entry safefs.Entry) error {
		ignored := filter.ignores(entry)
		var i int
		_, noCase := fmt.Sscanf(entry.Path, "%d/", &i)
		if noCase == nil && !entry.Info.IsDir() && ignored == slices.Contains(work, entry.Path) {
			t.Errorf("with %q, %s counts as ignored: %t, unlike in git", cases[i], entry.Path, ignored)
		}
		return nil
	}))
}
