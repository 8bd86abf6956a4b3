package files

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/risky"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// tree is a folder that is both the home and where commands run.
type tree struct {
	t   *testing.T
	dir string
}

func newTree(t *testing.T, script string) tree {
	tr := tree{t, must(filepath.EvalSymlinks(t.TempDir()))(t)}
	tr.sh(script)
	return tr
}

func (tr tree) sh(script string) {
	tr.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = tr.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		tr.t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func (tr tree) patterns(texts ...string) (patterns []Pattern) {
	for _, text := range texts {
		patterns = append(patterns, must(Parse(text, hostpath.Base{Dir: tr.dir, Home: tr.dir}))(tr.t))
	}
	return patterns
}

func TestLayout(t *testing.T) {
	tr := newTree(t,
		`mkdir -p 'app/[id]' app/i logs/keep private/open/shut node_modules/x/.vscode
		touch a.pem app/b.pem app/.ENVRC x.code-workspace package.json
		git init -q; git config core.hooksPath tools; git config include.path ../team.cfg
		mkdir tools; touch team.cfg; git init -q --bare app/bare`)
	layout := must(NewGuard(t.Context(), Rules{
		AllowWrite: tr.patterns(".", "logs/keep"), DenyWrite: tr.patterns("logs/**", "app/[id]"),
		DenyRead: tr.patterns("~/private/", "private/open/shut", "*.pem"), AllowRead: tr.patterns("private/open"),
	}, tr.dir, t.TempDir()))(t).Layout
	for want, names := range map[Access]string{
		Write: "new app/i app/b.pem package.json private/open/x .git/index node_modules/x/.vscode",
		Read: "" +
			".. logs/keep/x app/[id]/x app/.ENVRC x.code-workspace .git/config .git/hooks/x tools/x team.cfg " +
			"app/bare/config",
		Hidden: "a.pem private/x private/open/shut/x",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := layout.Access(filepath.Join(tr.dir, name)); got != want {
				t.Errorf("%s: got access %d, want %d", name, got, want)
			}
		}
	}
	if diff := cmp.Diff([]string{tr.dir + "/.git", tr.dir + "/app", tr.dir + "/app/bare"}, layout.Pinned); diff != "" {
		t.Error(diff)
	}
}

func TestSettle(t *testing.T) {
	for _, c := range []struct{ name, before, command, moved string }{
		{"ordinary files", "touch .envrc", "mkdir a; touch a/config a/hooks", ""},
		{
			"a plain clone", "git init -q old; git -C old -c user.name=a -c user.email=b commit -q --allow-empty -m c",
			"git clone -q old new", "",
		},
		{
			"a repository that runs things", "", "git init -q; git config core.fsmonitor x; touch .git/hooks/pre-push",
			".git/config .git/hooks",
		},
		{"a remote helper", "", "git init -q; git remote add origin ext::x", ".git/config"},
		{"a bare repository in two steps", "mkdir -p b/objects b/refs; echo x >b/config", "touch b/HEAD", "b/config"},
		{"a pointer to a repository", "", "echo 'gitdir: x' >.git", ".git"},
		{"a symlink to the user's own files", "mkdir mine", "ln -s mine .vscode", ".vscode"},
		{"a dangling symlink's target", "ln -s real .bashrc", "touch real", "real"},
		{"denied names", "touch old.key", "mkdir conf; touch conf/prod new.key", "conf/prod new.key"},
		{"a symlink on the way to one", "mkdir mine; touch mine/prod", "ln -s mine conf", "conf"},
		{"a credential store", "", "mkdir .ssh", ".ssh"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tr := newTree(t, c.before)
			rules := Rules{
				AllowWrite: tr.patterns("."), DenyWrite: tr.patterns("conf/prod", "*.key"),
				Secret: tr.patterns("~/.ssh"),
			}
			guard := must(NewGuard(t.Context(), rules, tr.dir, t.TempDir()))(t)
			tr.sh(c.command)
			var moved []string
			for _, move := range must(guard.Quarantine(t.Context(), t.TempDir()))(t).Moved {
				must(os.Lstat(move.To))(t)
				if _, err := os.Lstat(move.From); err == nil {
					t.Errorf("%s is still there", move.From)
				}
				moved = append(moved, strings.TrimPrefix(move.From, tr.dir+"/"))
			}
			if got := strings.Join(moved, " "); got != c.moved {
				t.Errorf("moved %q, want %q", got, c.moved)
			}
		})
	}
}

func TestAFileThatTheUserReplacesStays(t *testing.T) {
	tr := newTree(t, "touch .envrc")
	guard := must(NewGuard(t.Context(), Rules{AllowWrite: tr.patterns(".")}, tr.dir, t.TempDir()))(t)
	tr.sh("touch new; mv new .envrc")
	want := Findings{Exposed: []string{tr.dir + "/.envrc"}}
	if diff := cmp.Diff(want, must(guard.Quarantine(t.Context(), t.TempDir()))(t)); diff != "" {
		t.Error(diff)
	}
}

func TestAnAllowedSymlinkMayNotLeadOut(t *testing.T) {
	tr := newTree(t, "mkdir real; ln -s real inside; ln -s .. outside")
	must(NewGuard(t.Context(), Rules{AllowWrite: tr.patterns("inside")}, tr.dir, t.TempDir()))(t)
	for _, rules := range []Rules{{AllowWrite: tr.patterns("outside")}, {AllowRead: tr.patterns("out*")}} {
		if _, err := NewGuard(t.Context(), rules, tr.dir, t.TempDir()); fault.CodeOf(err) != fault.Refused {
			t.Errorf("%v: got %v", rules, err)
		}
	}
}

func TestTheIndexHoldsOnlyWhileAFolderIsUnchanged(t *testing.T) {
	tr, cache := newTree(t, "mkdir a"), t.TempDir()
	first := newSearch(tr.dir, cache, nil)
	first.cacheBefore = 1 << 62
	listed := must(first.list(tr.dir + "/a"))(t)
	listed.found = []string{"remembered"}
	find := func(entry folder) []string {
		first.index.folders = map[string]folder{tr.dir + "/a": entry}
		must(0, first.index.save())(t)
		return must(newSearch(tr.dir, cache, nil).run(t.Context(), false))(t)
	}
	if found := find(listed); !slices.Equal(found, []string{tr.dir + "/a/remembered"}) {
		t.Errorf("an unchanged folder gives %q", found)
	}
	listed.changed--
	if found := find(listed); found != nil {
		t.Errorf("a changed folder gives %q", found)
	}
}

func TestEverySettingsRuleIsOneName(t *testing.T) {
	for _, rule := range risky.SettingsRules() {
		name := strings.TrimSuffix(strings.TrimPrefix(rule.Pattern, "**/"), "/**")
		if strings.ContainsAny(strings.TrimPrefix(name, "*"), "/*?[{") {
			t.Errorf("the search can't look for %s", rule.Pattern)
		}
	}
}
