package worktree_test

import (
	"slices"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestOnlyHooksAmongTheCheckoutsFilesComeAlong(t *testing.T) {
	r := worktreetest.NewGitRig(t)
	checkout, _ := r.AddCheckout("app")
	for setting, want := range map[string]string{
		"":                    "",
		".githooks/":          ".githooks",
		"./.husky/_":          ".husky/_",
		"~/app/tools/hooks":   "tools/hooks",
		r.Dir + "/app/hooks":  "hooks",
		r.Dir + "/app2/hooks": "",
		"../hooks":            "",
		".git/hooks":          "",
		"/dev/null":           "",
	} {
		r.Sh(`git -C app config core.hooksPath "$1"`, setting)
		worktreetest.NoError(t, checkout.Mirror.ReadSettings(t.Context()))
		if got, err := checkout.Mirror.HooksFolder(); err != nil || got != want {
			t.Errorf("%q: got %q, %v, want %q", setting, got, err, want)
		}
	}
}

func TestTheHostsWorktreeFollowsTheCheckoutsIdentity(t *testing.T) {
	r := worktreetest.NewGitRig(t)
	checkout, _ := r.AddCheckout("app")
	for _, step := range [][2]string{
		{"git -C app config user.email work@t.test", "work@t.test"},
		{"git -C app config author.email author@t.test", "author@t.test"},
		{"git -C app config --remove-section author; git -C app config --unset user.email", "t@t.test"},
	} {
		r.Sh(step[0])
		worktreetest.NoError(t, checkout.Mirror.Update(t.Context(), git.Transfer{}))
		who, err := checkout.Mirror.Identity(t.Context())
		worktreetest.NoError(t, err)
		onHost := r.Sh(`git -C "$1" var GIT_AUTHOR_IDENT`, checkout.Dir())
		if who.Email != step[1] || !strings.Contains(onHost, "<"+step[1]+">") {
			t.Errorf("after %s: inside %q, on the host %q", step[0], who.Email, onHost)
		}
	}
}

func TestWhichRemotesASandboxGets(t *testing.T) {
	r := worktreetest.NewGitRig(t)
	r.Sh(`cd app; git remote add self .; git remote add helper hg::https://me:secret@forge.test/app
		git remote add a.b https://me:secret@forge.test/app; git remote add disk ../app.git`)
	for _, step := range []struct {
		script       string
		forge, local bool
	}{
		{"", true, true},
		{"git -C app remote add origin git@forge.test:mine", false, false},
		{"git -C app config remote.pushDefault disk", false, true},
	} {
		r.Sh(step.script)
		want := []worktree.NamedRemote{{"a.b", "https://forge.test/app", step.forge}, {"disk", r.Dir + "/app.git", step.local}}
		source, err := worktree.ParseSource(t.Context(), r.Dir+"/app")
		worktreetest.NoError(t, err)
		if got := source.Remotes; !slices.Equal(got, want) {
			t.Errorf("after %q: got %+v, want %+v", step.script, got, want)
		}
	}
}

func TestTheHostsWorktreeFollowsALaterGlobalIdentity(t *testing.T) {
	r := worktreetest.NewGitRig(t)
	checkout, _ := r.AddCheckout("app")
	t.Setenv("GIT_CONFIG_PARAMETERS", "'user.name=once'")
	worktreetest.NoError(t, checkout.Mirror.Update(t.Context(), git.Transfer{}))
	got := r.Sh(`unset GIT_CONFIG_PARAMETERS; git config --global user.email new@t.test
		git -C "$1" var GIT_AUTHOR_IDENT`, checkout.Dir())
	if !strings.HasPrefix(got, "t <new@t.test>") {
		t.Errorf("the author is %q", got)
	}
}
