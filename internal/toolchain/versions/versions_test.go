package versions

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/internal/progress"
)

type files map[string]string

// ask returns the requests and the warnings, each as one text.
func ask(workdir string, commit files) (asked, warnings string) {
	contents := map[string][]byte{}
	for name, text := range commit {
		contents[name] = []byte(text)
	}
	found := present(workdir, func(name string) bool { _, has := commit[name]; return has })
	return describe(resolve(found, contents, func(event progress.Event) { warnings += event.Text })), warnings
}

func describe(requests []Request) string {
	var parts []string
	for _, request := range requests {
		parts = append(parts, request.Tool+" "+request.Version.String())
	}
	return strings.Join(parts, "; ")
}

func TestEachFileIsReadAsItsOwnToolReadsIt(t *testing.T) {
	for _, c := range [][3]string{
		{"go.mod", "module m\n\ngo 1.22 // old\nlater directive\n", "go >=1.22"},
		{"go.mod", "module m\ngo 1.22.1\ntoolchain go1.23.4\nrequire a.example/b master\n", "go 1.23.4"},
		{"go.mod", "module m\ngo 1.24\ntoolchain go1.23.4\n", "go >=1.24"},
		{"go.mod", "module m\ngo 1.22rc1\ntoolchain default\n", "go >=1.22rc1"},
		{"go.mod", "module m\ngo 1.9\nrequire (\na.example/v2 v2.1.0\ngopkg.in/y.v3 v3.0.1\n)\nretract v1.0.0\n",
			"go >=1.9"},
		{"go.mod", "module m\n", "go any"},
		{"go.work", "go 1.23\nuse (\n\t./a\n)\n", "go >=1.23"},
		{".nvmrc", "# ours\nv22.4.1 # pinned\n", "node 22.4.1"},
		{".nvmrc", "mirror=x\nlts/Iron", "node 20"},
		{".nvmrc", "lts/*\n", "node 26"},
		{".nvmrc", "node\n", "node latest"},
		{".node-version", "18.x\n", "node 18"},
		{"package.json", `{"packageManager": "pnpm@9.1.0+sha512.ab12"}`, "node any; pnpm 9.1.0"},
		{"package.json", `{"packageManager": "yarn@4.0.0-rc.42", "engines": []}`, "node any; yarn 4.0.0-rc.42"},
		{"package.json", `{"engines": {"node": "^18.17 || 20"}}`, "node >=18.17,<21"},
		{"package.json", `{"engines": {"node": "18 - 20"}}`, "node any"},
		{"pnpm-lock.yaml", "lockfileVersion: '9.0'\n", "node any; pnpm any"},
		{"pnpm-lock.yaml", "lockfileVersion: '6.0'\n" + strings.Repeat("é: b\n", 300_000), "node any; pnpm 8"},
		{".python-version", "3.12\n3.11\n", "python 3.12"},
		{".python-version", "cpython@3.13.1\n", "python 3.13.1"},
		{"uv.lock", "version = 1\nrequires-python = \">=3.10, <3.13\"\nmarkers = [\n", "python >=3.10,<3.13; uv any"},
		{"uv.lock", "requires-python = \"==3.12.*\"", "python 3.12; uv any"},
		{"rust-toolchain.toml", "[toolchain]\nchannel = \"1.80.1\"\n", "rust 1.80.1"},
		{"rust-toolchain", "stable\n", "rust any"},
		{".ruby-version", "ruby-3.2.2-p53@gems\n", "ruby 3.2.2"},
		{".java-version", "1.8\n", "java 8"},
		{".java-version", "openjdk64-17.0.9\n", "java 17"},
		{".tool-versions", "nodejs 20.1.0 18 # two\ngolang 1.22\njava temurin-21.0.2+13.0.LTS\n",
			"go 1.22; java 21; node 20.1.0"},
		{".config/mise.toml", "[tools]\nnode = 22\nuv = 'latest'\npython = ['3.12', '3.11']\njq = {version = '1.7'}\n",
			"jq 1.7; node 22; python 3.12; uv latest"},
		{"pom.xml", "", "java any; maven any"},
		{"requirements.txt", "", "python any"},
	} {
		for _, text := range []string{c[1], "\ufeff" + strings.ReplaceAll(c[1], "\n", "\r\n")} {
			if asked, warnings := ask("", files{c[0]: text}); asked != c[2] || warnings != "" {
				t.Errorf("%s with %.70q asks for %q, want %q; %s", c[0], text, asked, c[2], warnings)
			}
		}
	}
}

func TestTheNearestVersionDecidesAndARangeGivesWay(t *testing.T) {
	for want, commit := range map[string]files{
		"node 18":                      {"a/b/.nvmrc": "18", "a/.nvmrc": "20", "mise.toml": "tools.node = '22'"},
		"node 22":                      {".nvmrc": "18", ".tool-versions": "node 20", "mise.toml": "tools.node = '22'"},
		"node 20":                      {"a/b/package-lock.json": "", ".nvmrc": "20", "other/.nvmrc": "18"},
		"go >=1.23":                    {"a/b/go.mod": "go 1.21", "go.work": "go 1.23"},
		"go >=1.24":                    {"a/b/go.mod": "go 1.24", ".tool-versions": "golang 1.22.3"},
		"python 3.12,>=3.12.2; uv any": {"a/uv.lock": "requires-python = '>=3.12.2'\n", ".python-version": "3.12"},
		"java any":                     {"build.gradle": "", "gradlew": ""},
	} {
		if asked, warnings := ask("a/b", commit); asked != want || warnings != "" {
			t.Errorf("%v asks for %q, want %q; %s", commit, asked, want, warnings)
		}
	}
}

func TestABadFileIsNamedAndTheRestCounts(t *testing.T) {
	var many strings.Builder
	for i := range 100 {
		fmt.Fprintf(&many, "tool%d 1\n", i)
	}
	for _, c := range [][4]string{
		{".nvmrc", "lts/unobtainium", "node any", `"lts/unobtainium" is not a version number of node`},
		{".nvmrc", "$(reboot)", "node any", "not a version number"},
		{".nvmrc", "\n", "node any", "holds no version"},
		{"go.mod", "module m\ngo (\n", "go any", "line 3"},
		{"package.json", "{", "node any", "not valid JSON"},
		{"rust-toolchain.toml", "[toolchain]\nchannel = 'nightly'", "rust any", "nightly"},
		{"mise.toml", "[tools]\n'npm:x' = '1'\npython = 3.10\ngo = '1.22'", "go 1.22", "2 entries are left out"},
		{"mise.toml", "a = " + strings.Repeat("[", 500_000), "", "line 1"},
		{".tool-versions", "../x 1\nruby 3\n", "ruby 3", "not the plain name"},
		{".ruby-version", "3.2\xff", "ruby any", "not UTF-8"},
	} {
		asked, warnings := ask("", files{c[0]: c[1]})
		if asked != c[2] || !strings.HasPrefix(warnings, c[0]+": ") || !strings.Contains(warnings, c[3]) {
			t.Errorf("%s with %.70q asks for %q; %s", c[0], c[1], asked, warnings)
		}
	}
	asked, warnings := ask("", files{".tool-versions": many.String()})
	if strings.Count(asked, "tool") != maxTools || !strings.Contains(warnings, "limit") {
		t.Errorf("it asks for %q; %s", asked, warnings)
	}
}

func TestAConstraintAllowsWhatItSays(t *testing.T) {
	for text, want := range map[string][2]string{
		"22": {"22.4.1", "220.1"}, ">=1.22": {"1.100.0", "1.22rc1"}, "^20.1": {"20.9", "21.0.0"},
		"~=3.10": {"3.13", "4.0"}, "~1.2.3": {"1.2.9", "1.3"}, "<=3.12": {"3.12.7", "3.13"}, ">3": {"3.0.1", "3"},
	} {
		request, err := Parse("tool", text)
		again, againErr := Parse("tool", request.Version.String())
		if err != nil || againErr != nil || again != request ||
			!request.Version.Allows(want[0]) || request.Version.Allows(want[1]) {
			t.Errorf("%s is read as %s: %v, %v", text, request.Version, err, againErr)
		}
	}
}

func TestReadFollowsALinkAndRunsGitOnlyForAVersion(t *testing.T) {
	dir := t.TempDir()
	const commit = `git init -q; mkdir ci; echo 22 >ci/node; ln -s ci/node .nvmrc; ln -s /etc/passwd .ruby-version
		git add .; git -c user.name=n -c user.email=e@example.com commit -qm files`
	cmd := exec.Command("sh", "-ec", commit)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	tree, err := git.Repo{Dir: filepath.Join(dir, ".git")}.Tree(t.Context(), "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	var warnings string
	requests, err := Read(t.Context(), tree, "", func(event progress.Event) { warnings += event.Text })
	if err != nil || describe(requests) != "node 22; ruby any" || requests[0].File != ".nvmrc" ||
		!strings.HasPrefix(warnings, ".ruby-version: it is a symlink") {
		t.Errorf("got %v, %v; %s", requests, err, warnings)
	}
	// git would fail in this repository.
	tree = &git.Tree{Repo: git.Repo{Dir: t.TempDir()}, Entries: map[string]git.Entry{"Gemfile": {}, "README": {}}}
	if requests, err := Read(t.Context(), tree, "", nil); err != nil || describe(requests) != "ruby any" {
		t.Errorf("got %v, %v", requests, err)
	}
}
