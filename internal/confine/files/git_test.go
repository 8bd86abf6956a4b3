package files

import (
	"path/filepath"
	"strings"
	"testing"
)

const (
	gitWithUser = `git() { command git -c user.name=a -c user.email=b -c protocol.file.allow=always "$@"; }; `
	newApp      = gitWithUser + `git init -q app; git -C app commit -q --allow-empty -m c; `
)

func (tr tree) guard(dir string, rules Rules) *Guard {
	tr.t.Helper()
	rules.AllowWrite = append(rules.AllowWrite, tr.patterns(dir)...)
	return must(NewGuard(tr.t.Context(), rules, filepath.Join(tr.dir, dir), tr.t.TempDir()))(tr.t)
}

func (tr tree) wantAccess(layout Layout, want Access, names string) {
	tr.t.Helper()
	for name := range strings.FieldsSeq(names) {
		if got := layout.Access(filepath.Join(tr.dir, name)); got != want {
			tr.t.Errorf("%s: got access %d, want %d", name, got, want)
		}
	}
}

func (tr tree) wantMoved(guard *Guard, want string) {
	tr.t.Helper()
	var moved []string
	for _, move := range must(guard.Quarantine(tr.t.Context(), tr.t.TempDir()))(tr.t).Moved {
		moved = append(moved, strings.TrimPrefix(move.From, tr.dir+"/"))
	}
	if got := strings.Join(moved, " "); got != want {
		tr.t.Errorf("moved %q, want %q", got, want)
	}
}

func TestARepositoryIsGuardedWhereverAGitlinkCanLead(t *testing.T) {
	for _, place := range []string{
		"node_modules/x", "node_modules/x/.vscode", "lib/site-packages/a/node_modules/b", "bare/logs/x", "cache/x",
	} {
		t.Run(place, func(t *testing.T) {
			tr := newTree(t, "git init -q; git init -q --bare bare; mkdir cache")
			rules := Rules{Unsearched: []string{tr.dir + "/cache"}}
			plant := "git init -q " + place + "; git -C " + place + " config core.fsmonitor x; touch " +
				place + "/.envrc"
			guard := tr.guard(".", rules)
			tr.sh(plant)
			tr.wantMoved(guard, place+"/.git/config")

			tr.sh(plant)
			layout := tr.guard(".", rules).Layout
			tr.wantAccess(layout, Read, place+"/.git/config "+place+"/.git/hooks")
			tr.wantAccess(layout, Write, place+"/.envrc "+place+"/.git/HEAD")
		})
	}
}

func TestAGitFileGuardsTheDirectoryThatItNames(t *testing.T) {
	tr := newTree(t, "mkdir node_modules; git init -q --separate-git-dir node_modules/data sub")
	guard := tr.guard(".", Rules{})
	tr.wantAccess(guard.Layout, Read, "node_modules/data/config node_modules/data/hooks")
	tr.sh("echo ../other >node_modules/data/commondir")
	tr.wantMoved(guard, "node_modules/data/commondir")
}

func TestLinksStayOnlyAsGitWritesThem(t *testing.T) {
	const add, admin = "git -C app worktree add -q wt; ", "app/.git/worktrees/wt/"
	for _, c := range []struct{ name, before, during, moved string }{
		{"a worktree outside", "", "git -C app worktree add -q ../wt", ""},
		{"a worktree inside", "", add, ""},
		{"a sparse worktree", "git -C app sparse-checkout set src", add, ""},
		{"a worktree of another repository", "git clone -q app other", "git -C other worktree add -q ../app/wt", ""},
		{"a submodule", "git clone -q app other", "cd app; git submodule -q add ../other sub; rm .gitmodules", ""},
		{"a worktree with settings", "", add + "git config -f " + admin + "config.worktree core.fsmonitor x",
			admin + "config.worktree"},
		{"another common directory", "", add + "echo ../../../x >" + admin + "commondir",
			admin + "commondir app/wt/.git"},
		{"a link that nothing links back to", "", add + "mkdir app/b; cp app/wt/.git app/b", "app/b/.git"},
		{"a config that moves the work tree", "", "git init -q app/b; git -C app/b config core.worktree ../../..",
			"app/b/.git/config"},
		{
			"a common directory that is no repository", "",
			`cd app; mkdir -p c/worktrees/w; cd c/worktrees/w; echo ../.. >commondir; cp ../../../.git/HEAD .`,
			"app/c/worktrees/w/commondir",
		},
		{
			"a link into installed packages", "",
			`cd app; git clone -q --bare . node_modules/r; git -C node_modules/r worktree add -q ../../wt
			git -C node_modules/r config core.fsmonitor x`,
			"app/node_modules/r/config",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			tr := newTree(t, newApp+c.before)
			guard := tr.guard("app", Rules{})
			tr.sh(gitWithUser + c.during)
			tr.wantMoved(guard, c.moved)
		})
	}
}

func TestWhatAConfiguredHookRunsIsGuarded(t *testing.T) {
	tr := newTree(t, newApp+`cd app; mkdir tools src
		cd tools; touch lint check.py wrapped top included watch free ../src/a.js; cd ..
		git config hook.a.command './tools/lint src/a.js'
		git config hook.b.command 'make && python3 -u tools/check.py tools/free'
		git config hook.c.command "env A=b sh -c 'tools/wrapped --fast'"
		git config hook.d.command '"$(git rev-parse --show-toplevel)"/tools/top'
		git config hook.e.command tools/missing
		git config core.fsmonitor tools/watch
		git config include.path ../team.cfg; git config -f team.cfg hook.f.command tools/included
		git worktree add -q ../wt; cp -r tools ../wt`)
	const guarded = "lint check.py wrapped top included watch"
	for _, dir := range []string{"app", "app/tools", "wt"} {
		guard := tr.guard(dir, Rules{})
		tools := tree{t, filepath.Join(tr.dir, strings.TrimSuffix(dir, "/tools"), "tools")}
		tools.wantAccess(guard.Layout, Read, guarded)
		tools.wantAccess(guard.Layout, Write, "free")
		tools.sh("touch missing")
		tools.wantMoved(guard, "missing")
	}
	tr.wantAccess(tr.guard("app", Rules{}).Layout, Write, "app/src/a.js")
}

func TestTheUsersOwnGitSettingsNameHooksToo(t *testing.T) {
	tr := newTree(t, newApp+`mkdir bin app/shared; touch bin/lint bin/free app/check; echo '[broken' >broken.cfg
		git config -f .gitconfig hook.a.command '~/bin/lint --all'; git config -f .gitconfig hook.b.command 'sh check'
		git config -f .gitconfig core.hooksPath shared; git config -f .gitconfig include.path broken.cfg`)
	guard := tr.guard("app", Rules{AllowWrite: tr.patterns("bin"),
		Git: GitSettings{tr.dir, []string{tr.dir + "/.gitconfig"}}})
	tr.wantAccess(guard.Layout, Read, "bin/lint app/check app/shared/pre-commit")
	tr.wantAccess(guard.Layout, Write, "bin/free")
	if len(guard.Unread) != 1 || guard.Unread[0] != tr.dir+"/broken.cfg" {
		t.Errorf("the unread configs are %q", guard.Unread)
	}
}
