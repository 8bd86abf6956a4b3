package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/agents"
	"foundry/internal/confine/files"
	"foundry/internal/confine/store"
	"foundry/internal/progress"
	"foundry/state"
	"foundry/worktree/worktreetest"
)

// shell runs a script in dir, and returns its output.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func openTestStore(t *testing.T) (dir string, l lasting) {
	dir = state.Follow(t.TempDir()).End
	s, err := store.Open(t.Context(), state.Home(dir+"/foundry"), "app")
	worktreetest.NoError(t, err)
	t.Cleanup(func() { worktreetest.NoError(t, s.Close()) })
	return dir, lasting{s, repository{dir + "/app", dir + "/app"}, dir}
}

func TestOnlyARepositorysOwnFoldersShareItsStore(t *testing.T) {
	dir := state.Follow(t.TempDir()).End
	shell(t, dir, `mkdir -p .git plain/sub app/src claims nested/worktrees/a; git init -q app; cd app
		git -c user.name=a -c user.email=a@a.test commit -qm first --allow-empty; git worktree add -q ../linked
		git init -q src/inner; mkdir ../linked/src; cd ..; cp linked/.git claims/.git
		echo "gitdir: ." >nested/worktrees/a/.git; echo .git >nested/worktrees/a/gitdir`)
	for folder, want := range map[string]string{
		"app": "app", "app/src": "app", "linked": "app", "linked/src": "app", "app/src/inner": "app/src/inner",
		"claims": "claims", "nested/worktrees/a": "nested/worktrees/a", "plain/sub": "plain/sub", ".": ".",
	} {
		if got := findRepository(filepath.Join(dir, folder), dir, "/none").main; got != filepath.Join(dir, want) {
			t.Errorf("%s belongs to %s, want %s", folder, got, want)
		}
	}
	if got := findRepository(dir+"/linked", dir, state.Home(dir+"/app")).main; got != dir+"/linked" {
		t.Errorf("a sandbox's worktree belongs to %s", got)
	}
}

func TestUpdatingAHomeKeepsTheAgentsWorkAndFollowsNoLink(t *testing.T) {
	dir, l := openTestStore(t)
	update := func(files ...string) {
		t.Helper()
		home := agents.Home{Files: map[string]agents.File{}, Documents: map[string]bool{"a/settings.json": true}}
		for i := 0; i < len(files); i += 2 {
			home.Files[files[i]] = agents.File{Content: []byte(files[i+1]), Mode: 0o644}
		}
		worktreetest.NoError(t, updateHome(l.Store, home, func(e progress.Event) { t.Error(e.Text) }))
	}
	want := func(content string) {
		t.Helper()
		got := shell(t, l.Home, `for f in $(find . ! -type d -o -empty | sort); do echo "$f=$(tr -d ' \n' <$f)"; done`)
		if got = strings.Join(strings.Fields(got), " "); got != content {
			t.Errorf("the home has %s\nwant %s", got, content)
		}
	}
	update("a/settings.json", `{"x":1}`, "a/notes", "one", "a/skills/old/file", "old")
	shell(t, l.Home, `echo '{"x":1,"y":2}' >a/settings.json; echo mine >a/notes; echo said >a/history`)
	update("a/settings.json", `{"x":3}`, "a/notes", "one")
	want(`./a/history=said ./a/notes=mine ./a/settings.json={"x":3,"y":2}`)

	shell(t, dir, "mkdir outside; echo theirs >outside/notes")
	for _, damage := range []string{
		"rm -r a; ln -s $outside a", "rm -r a; touch a", "rm a/*; mkfifo a/settings.json; mkdir -p a/notes/in",
		"rm a/*; ln -s $outside/notes a/notes; ln -s $outside/notes a/.foundry-draft", "chmod 0 a",
	} {
		shell(t, l.Home, "outside="+dir+"/outside; "+damage)
		update("a/settings.json", `{"x":3}`, "a/notes", "two")
		want(`./a/notes=two ./a/settings.json={"x":3}`)
	}
	if got := shell(t, dir, "cat outside/*"); got != "theirs" {
		t.Errorf("outside the home there is %q", got)
	}
}

func TestCachesMoveUnlessTheUsersAreWritable(t *testing.T) {
	dir, l := openTestStore(t)
	for _, name := range strings.Fields("XDG_CACHE_HOME GOPATH GOMODCACHE CARGO_HOME UV_TOOL_DIR") {
		t.Setenv(name, "")
	}
	t.Setenv("GOENV", "off")
	shell(t, dir, `at=go/pkg/mod/cache/download/a.test/!b/@v; mkdir -p app go/bin .cache/ms-playwright .cache/torch $at
		mkdir -p .local/share/uv/tools/ruff; touch .local/share/uv/tools/.lock
		touch go/bin/lint $at/v1.0.0.zip $at/v1.0.0.mod $at/v2.0.0.zip
		printf 'a.test/B v1.0.0 h1:\na.test/B v1.0.0/go.mod h1:\n../../../../bin v1 h1:\n\n' >app/go.sum`)
	links := &linker{layout: files.Layout{Regions: []files.Region{
		{Path: dir + "/.npm", Access: files.Write}, {Path: dir + "/.cache/uv", Access: files.Write},
		{Path: dir + "/.cache/torch", Access: files.Hidden},
	}}}
	v := variables{"GOCACHE": "/read-only"}
	v.useCaches(l, l.top, links)
	worktreetest.NoError(t, links.err)
	for name, want := range map[string]string{
		"GOCACHE": l.Cache + "/go-build", "GOPATH": l.Cache + "/go", "XDG_CACHE_HOME": l.Cache + "/xdg",
		"npm_config_cache": "", "UV_CACHE_DIR": dir + "/.cache/uv",
	} {
		if v[name] != want {
			t.Errorf("%s is %q, want %q", name, v[name], want)
		}
	}
	const downloads = "./go/pkg/mod/cache/download/a.test/!b/@v/"
	want := "./go/bin/lint\n" + downloads + "v1.0.0.mod\n" + downloads + "v1.0.0.zip\n" +
		"./uv-tools/ruff\n./xdg/ms-playwright"
	if got := shell(t, l.Cache, "find . -type l | sort"); got != want {
		t.Errorf("the links are:\n%s", got)
	}
}

func TestCargoAndGradleAreLentWhatTheUserHasDownloaded(t *testing.T) {
	dir, l := openTestStore(t)
	t.Setenv("CARGO_HOME", "")
	t.Setenv("GRADLE_USER_HOME", "")
	shell(t, dir, `for f in .cargo/registry/cache/r/Dep-1.0.0.crate .cargo/registry/cache/r/other-1.0.0.crate \
		.cargo/registry/index/r/config.json .cargo/registry/index/r/.cache/3/d/dep .cargo/git/db/lib-1/HEAD \
		.gradle/wrapper/dists/g/h/g/bin/gradle .gradle/wrapper/dists/g/h/g.zip.ok .gradle/wrapper/dists/g/h/g.zip.lck \
		app/gradle/wrapper/gradle-wrapper.properties; do mkdir -p ${f%/*}; touch $f; done
		printf 'name = "Dep"\nversion = "1.0.0"\nsource = "git+x"\nname = "../x"\nversion = "1"\n' >app/Cargo.lock`)
	v, links := variables{"MAVEN_ARGS": "-B"}, &linker{}
	v.useCargoHome(l, l.top, links)
	v.useGradleHome(l, l.top, links)
	v.useMavenRepository(l, links)
	worktreetest.NoError(t, links.err)
	for kind, want := range map[string]string{
		"l": "cargo/git/db/lib-1 cargo/registry/cache/r/Dep-1.0.0.crate " +
			"gradle/wrapper/dists/g/h/g gradle/wrapper/dists/g/h/g.zip.ok",
		"f": "cargo/registry/index/r/.cache/3/d/dep cargo/registry/index/r/config.json",
	} {
		if got := shell(t, l.Cache, "echo $(find cargo gradle -type "+kind+" | LC_ALL=C sort)"); got != want {
			t.Errorf("find -type %s gives %s", kind, got)
		}
	}
	want := "-Dmaven.repo.local=" + l.Cache + "/maven -Dmaven.repo.local.tail=" + dir + "/.m2/repository -B"
	if v["MAVEN_ARGS"] != want {
		t.Errorf("MAVEN_ARGS is %q", v["MAVEN_ARGS"])
	}
}

func TestWhatTheRulesHideStaysOutOfTheHome(t *testing.T) {
	check := readCheck(files.Rules{
		Secret: literal("/u/.aws"), AllowRead: literal("/u/private/open", "/u"),
		DenyRead: append(literal("/u/private"), files.Pattern{Path: "/u", Glob: "**/drafts"}),
	})
	for path, hidden := range map[string]bool{
		"/u/.aws/config": true, "/u/private/a": true, "/u/a/drafts/b": true, "/u/private/open/a": false, "/u/a": false,
	} {
		if (check(path) != nil) != hidden {
			t.Errorf("%s: want hidden to be %t", path, hidden)
		}
	}
}
