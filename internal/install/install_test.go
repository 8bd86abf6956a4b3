package install

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s:\n got %v\nwant %s", what, got, want)
	}
}

// write adds files, given as name, content, name, content.
func write(t *testing.T, dir safefs.Dir, files ...string) safefs.Dir {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		must(t, dir.WriteFile(files[i], []byte(files[i+1]), 0o644))
	}
	return dir
}

func folderOf(t *testing.T, files ...string) safefs.Dir {
	return write(t, safefs.Dir(t.TempDir()), files...)
}

// runGit runs a script in a repository, which it makes if need be.
func runGit(t *testing.T, dir safefs.Dir, script string) (git.Repo, []string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", "git init -q; "+script)
	cmd.Dir, cmd.Env = string(dir), []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=T", "GIT_COMMITTER_NAME=T", "EMAIL=t@t.test",
	}
	out, err := cmd.Output()
	must(t, err)
	return git.Repo{Dir: string(dir) + "/.git"}, strings.Fields(string(out))
}

func lines(commands []Command) (all []string) {
	for _, command := range commands {
		all = append(all, command.Dir+": "+strings.Join(command.Args[:min(3, len(command.Args))], " "))
	}
	return all
}

func TestLockFilesChooseTheCommands(t *testing.T) {
	const needs, pkg = `{"devDependencies": {"a": "1"}}`, "package.json"
	for want, files := range map[string][]string{
		"[]":                                  {pkg, `{"scripts": {"test": "x"}}`, "requirements.txt", "# none\n"},
		"[.: npm ci --no-audit]":              {pkg, "broken", "package-lock.json", ""},
		"[.: npm install --no-package-lock]":  {pkg, "\ufeff{\r\n\"name\": 1, \"dependencies\": {\"a\": \"1\"}}"},
		"[.: pnpm install --frozen-lockfile]": {pkg, needs, "package-lock.json", "", "pnpm-lock.yaml", ""},
		"[.: yarn install --immutable]":       {pkg, needs, "yarn.lock", "# made\r\n\r\n__metadata:\r\n"},
		"[a: npm install --no-package-lock]":  {"a/" + pkg, "for npm to report"},
		"[.: go mod download]":                {"go.mod", "", "go.sum", "", "other/Cargo.lock", ""},
		"[.: uv sync --frozen]":               {"uv.lock", "", "requirements.txt", "a"},
		"[a: cargo fetch --locked]": {
			"a/Cargo.lock", "", "go.mod", "", "go.sum", "", "vendor/modules.txt", "",
		},
		"[a/b: npm install --no-package-lock]": {pkg, "{}", "a/b/" + pkg, needs},
		"[.: pnpm install --no-lockfile]": {
			pkg, "{}", "pnpm-workspace.yaml", "packages: [a/*]", "a/b/" + pkg, needs,
		},
		"[.: yarn install --non-interactive a/b: bundle install]": {
			pkg, `{"packageManager": "yarn@1.22.22"}`, "yarn.lock", "", "pnpm-lock.yaml", "", "a/b/Gemfile.lock", "",
		},
	} {
		var commands []Command
		for _, step := range Detect(folderOf(t, files...), "a/b") {
			commands = append(commands, step.Commands...)
		}
		same(t, files[0], lines(commands), want)
	}
}

func TestEachSandboxRepeatsWhatActsOutsideTheOutput(t *testing.T) {
	dir := folderOf(t, "package-lock.json", "",
		"package.json", `{"workspaces": {"packages": ["./libs/**", "!libs/old"]},
			"scripts": {"preinstall": "npx only-allow npm", "prepare": "husky", "test": "x"}}`,
		"libs/a/package.json", `{"dependencies": {"z": "*"}, "scripts": {"install": "x", "postinstall": "x"}}`,
		"libs/deep/z/package.json", `{"name": "z", "scripts": {"prepare": "x"}}`,
		"libs/old/package.json", `{"scripts": {"prepare": "x"}}`)
	same(t, "scripts", lines(Detect(dir, ".")[0].AfterCopy(Entry{})),
		"[libs/deep/z: npm run prepare libs/a: npm run install .: npm run prepare]")
	step := Detect(write(t, dir, ".npmrc", "ignore-scripts = true\r\n"), ".")[0]
	same(t, "without scripts", lines(step.AfterCopy(Entry{})), "[]")
	same(t, "after a package wrote elsewhere", lines(step.AfterCopy(Entry{ActsOutside: true})),
		"[.: npm rebuild --no-audit]")
}

func TestOnlyInputsEndTheCache(t *testing.T) {
	dir := folderOf(t, "web/package.json", `{"dependencies": {"a": "file:../local"}}`, "web/app.js", "", ".npmrc", "",
		"local/index.js", "", "other/package.json", "", "gen/a.proto", "", "web/deps.sh", "", "go.sum", "")
	repo, ids := runGit(t, dir, "git add .; git commit -qm a; git rev-parse HEAD")
	tree, err := repo.Tree(t.Context(), ids[0])
	must(t, err)
	stated, err := Stated([]string{"sh ./deps.sh&&true"}, "web").InputsIn(tree, nil)
	must(t, err)
	same(t, "a stated install's", slices.Sorted(maps.Keys(stated.Files)),
		"[.npmrc go.sum other/package.json web/deps.sh web/package.json]")
	step := Detect(dir, "web")[0]
	inputs, err := step.InputsIn(tree, []string{"gen/*.proto"})
	must(t, err)
	same(t, "npm's", slices.Sorted(maps.Keys(inputs.Files)), "[.npmrc gen/a.proto local/index.js web/package.json]")
	for name, want := range map[string]string{
		"web/app.js": "false", "web/node_modules/a/package.json": "false", "web/.npmrc": "true", "gen/a.proto": "true",
	} {
		changed, err := inputs.Changed(t.Context(), write(t, dir, name, "changed"))
		must(t, err)
		same(t, name, changed, want)
		if _, tracked := tree.Entries[name]; tracked {
			write(t, dir, name, "")
		} else {
			must(t, dir.Remove(name))
		}
	}
	if _, err := step.InputsIn(tree, []string{strings.Repeat("{a,b}", 40)}); !errors.Is(err, ErrTooManyInputs) {
		t.Errorf("a glob that takes years: %v", err)
	}
}

func TestTheFilesThatPythonsListsNameAreInputs(t *testing.T) {
	dir := folderOf(t, "pip/requirements.txt", "-r base.txt\r\n--constraint=../pins.txt\n", "pip/base.txt", "",
		"pins.txt", "", "uv/uv.lock", "source = { directory = \"lib\" }\nsource = { editable = \"own\" }\n",
		"uv/lib/a.py", "", "uv/own/a.py", "")
	repo, ids := runGit(t, dir, "git add .; git commit -qm a; git rev-parse HEAD")
	tree, err := repo.Tree(t.Context(), ids[0])
	must(t, err)
	for tool, want := range map[string]string{
		"pip": "[pins.txt pip/base.txt pip/requirements.txt]", "uv": "[uv/lib/a.py uv/uv.lock]",
	} {
		inputs, err := Detect(dir, tool)[0].InputsIn(tree, nil)
		must(t, err)
		same(t, tool, slices.Sorted(maps.Keys(inputs.Files)), want)
	}
}
