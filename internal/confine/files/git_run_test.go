package files

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const withSettings = gitWithUser + `git init -q app; cd app; mkdir .vscode src tools; echo a >tools/pre-push
	git config core.hooksPath tools
	echo a >.envrc; echo a >.vscode/tasks.json; echo '*.x text' >.gitattributes; echo a >src/a
	git add .; git commit -qm first; cd ..; `

func (tr tree) lifting(names ...string) (rules Rules) {
	rules.AllowWrite = tr.patterns(names...)
	for _, pattern := range rules.AllowWrite {
		rules.Lift = append(rules.Lift, pattern.Path)
	}
	return rules
}

func TestANameLiftsOneGuard(t *testing.T) {
	tr := newTree(t, `git init -q; mkdir -p .vscode .claude/worktrees .idea sub bin; git init -q .claude/worktrees/w
		touch .envrc sub/.envrc .vscode/a .vscode/b .idea/.envrc .idea/a .bashrc .zshrc; ln -s .git/hooks out`)
	rules := tr.lifting(".", "sub", ".envrc", ".vscode/a", ".claude/worktrees", ".idea", "out", ".bashrc", "bin",
		".mcp.json", ".zed/settings.json", ".cursor/a", ".codex", "new.key", ".ssh")
	rules.DenyWrite, rules.Secret = tr.patterns(".bashrc", "*.key"), tr.patterns(".ssh")
	rules.Guarded = tr.patterns("bin")
	guard := tr.guard(".", rules)
	tr.wantAccess(guard.Layout, Write, ".envrc .vscode/a .claude/worktrees/new .idea/a bin/x")
	tr.wantAccess(guard.Layout, Read, `sub/.envrc .vscode/b .vscode/new .claude/new .claude/worktrees/w/.git/config
		.idea/.envrc .git/hooks .git/config .bashrc .zshrc`)
	tr.sh(`mkdir .zed .cursor .codex .ssh; touch .mcp.json .zed/settings.json .cursor/a .cursor/b .codex/a .codex/.envrc
		touch new.key .claude/worktrees/.envrc`)
	tr.wantMoved(guard, ".ssh new.key .cursor .claude/worktrees/.envrc .codex/.envrc")
}

func TestAFreshWorkTreeStaysClean(t *testing.T) {
	const add = "git worktree add -q wt; "
	for _, c := range []struct{ name, during, moved, status string }{
		{"a worktree", add, "", ""},
		{"a shallow clone", `git clone -q --depth 1 --no-tags --filter=blob:none "file://$PWD" wt`, "", ""},
		{"a clone with submodules", "git clone -q --recurse-submodules --sparse . wt", "", ""},
		{"an odd branch", "git branch 'fix#1+é'; git clone -q -b 'fix#1+é' . wt", "", ""},
		{"other settings", add + "cd wt; echo b >.envrc; echo b >.vscode/b; git add .; git commit -qm b",
			"wt/.envrc wt/.vscode", ""},
		{"a clone that names a program", "git clone -q -c core.pager=x . wt; git -C wt branch -q t origin/HEAD",
			"wt/.git/config", ""},
		{"another hook", add + "echo b >wt/tools/pre-push", "wt/tools", ""},
		{"a copy of the user's config", "git clone -q . wt; git remote add origin x; cp .git/config wt/.git",
			"wt/.git/config", ""},
		{"an index with no checksum", `git clone -q . wt; echo b >wt/.envrc; i=wt/.git/index
			dd if=/dev/zero of=$i bs=1 count=20 seek=$(($(wc -c <$i) - 20))`, "wt/.envrc", ""},
		{"other attributes", add + "cd wt; echo '* -text' >.gitattributes; git commit -qam b", "", ""},
		{"an attribute that picks a filter", add + "cd wt; echo '* filter=a' >.gitattributes; git commit -qam b",
			"wt/.gitattributes", ""},
		{"a hard link", add + "ln wt/.envrc wt/other", "wt/.envrc", "?? other"},
		{"a hard link to a config", "git clone -q . wt; ln wt/.git/config wt/other", "wt/.git/config", "?? other"},
		{"a symlink", add + "ln -sf ../.envrc wt/.envrc", "wt/.envrc", ""},
		{"a repository among old files", add + "git init -q src; cp .gitattributes src", "src/.gitattributes", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			tr := newTree(t, withSettings)
			app, guard := tree{t, tr.dir + "/app"}, tr.guard("app", Rules{})
			app.sh(gitWithUser + c.during)
			app.wantMoved(guard, c.moved)
			app.sh(`cd wt; git status --short >&2; test "$(git status --short)" = "` + c.status + `"
				test -f .git || git remote get-url origin; test -z "$(git config core.pager)"`)
		})
	}
}

func TestOnlyTrackingLeavesTheCopyOfTheConfig(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the copy")
	}
	tr := newTree(t, `git init -q; git remote add origin x; git config branch.old.remote origin`)
	guard, home := tr.guard(".", Rules{}), t.TempDir()
	done := must(guard.Begin(home+"/pending", home+"/scratch"))(t)
	before := must(os.Stat(tr.dir + "/.git/config"))(t)
	tr.sh(`put() { git config -f .git/foundry-run-*/config "$@"; }
		put branch.a.remote origin; put branch.a.merge refs/heads/a; put --unset branch.old.remote
		put remote.new.url y; put branch.b.remote new; put branch.b.merge refs/heads/b
		put remote.origin.url z; put core.pager x; printf '[user]\n\tname = mine\n' >>.git/config`)
	findings := must(guard.Quarantine(t.Context(), t.TempDir()))(t)
	must(0, done())(t)
	tr.sh(`git config --get-regexp '^(branch|user|remote.*url|core.pager)' | sort | tr '\n' , >got; cat got >&2
		grep -qx 'branch.a.merge refs/heads/a,branch.a.remote origin,remote.origin.url x,user.name mine,' got
		! ls -d .git/foundry-run-* .git/config.lock`)
	const dropped = "branch.b.merge, branch.b.remote, core.pager, remote.new.url, remote.origin.url was not kept"
	if len(findings.Warnings) != 1 || !strings.Contains(findings.Warnings[0], dropped) {
		t.Errorf("the warnings are %q", findings.Warnings)
	}
	if !os.SameFile(before, must(os.Stat(tr.dir+"/.git/config"))(t)) {
		t.Error("the config was replaced, which takes another run's guard away")
	}
	denied := tr.guard(".", Rules{DenyWrite: tr.patterns(".git/config")})
	if name := denied.planConfigCopy("id"); name != "" {
		t.Errorf("a denied config gets the copy %s", name)
	}
}

func TestTheCopyOfTheConfigIncludesNothingAndOverrulesNobody(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the copy")
	}
	tr := newTree(t, `git init -q; git remote add origin x; git config include.path ../included
		printf '[user]\n\tname = a\n' >included; printf '[branch "leak"]\n\tmerge = refs/secret\n' >hidden`)
	guard, home := tr.guard(".", Rules{}), t.TempDir()
	done := must(guard.Begin(home+"/pending", home+"/scratch"))(t)
	tr.sh(`put() { git config -f .git/foundry-run-*/config "$@"; }
		put --add include.path "$PWD/hidden"; put branch.a.merge refs/heads/a; put branch.b.merge refs/a:refs/b
		put branch.c.remote origin; put branch.c.merge refs/heads/c; git config branch.c.merge refs/heads/mine`)
	findings := must(guard.Quarantine(t.Context(), t.TempDir()))(t)
	must(0, done())(t)
	tr.sh(`git config --get-regexp '^branch' | sort | tr '\n' , >got; cat got >&2
		grep -qx 'branch.a.merge refs/heads/a,branch.c.merge refs/heads/mine,' got`)
	const dropped = "of branch.b.merge, branch.c.merge, branch.c.remote, include.path was not kept"
	if len(findings.Warnings) != 1 || !strings.Contains(findings.Warnings[0], dropped) {
		t.Errorf("the warnings are %q", findings.Warnings)
	}
}

func TestARepositoryIsFoundOnlyByLinksThatLeadBack(t *testing.T) {
	tr := newTree(t, newApp+`git -C app worktree add -q ../wt; mkdir -p wt/sub a b c
		echo 'gitdir: ../app/.git' >a/.git; cp wt/.git b; mkdir c/.git; echo ../../app/.git >c/.git/commondir`)
	if got := must(FindRepository(tr.dir + "/wt/sub"))(t); got != (Repository{tr.dir + "/wt", tr.dir + "/app/.git"}) {
		t.Errorf("found %v", got)
	}
	for _, name := range []string{"a", "b", "c"} {
		if got, err := FindRepository(filepath.Join(tr.dir, name)); err == nil {
			t.Errorf("%s: found %v", name, got)
		}
	}
}

func TestTheBansLeaveOutALiftedName(t *testing.T) {
	tr := newTree(t, "mkdir .vscode")
	bans := tr.guard(".", tr.lifting(".", ".vscode", ".envrc")).Bans()
	for name, want := range map[string]bool{
		".envrc": false, ".vscode/a": false, ".vscode/.envrc": true, "a/.envrc": true,
	} {
		got := slices.ContainsFunc(bans, func(ban Ban) bool {
			return matchesAny(ban.Patterns, tr.dir+"/"+name) && !matchesAny(ban.Except, tr.dir+"/"+name)
		})
		if got != want {
			t.Errorf("%s: banned is %t", name, got)
		}
	}
}
