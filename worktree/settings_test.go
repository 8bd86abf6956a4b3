package worktree_test

import (
	"slices"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/worktree"
)

func TestOnlyHooksAmongTheCheckoutsFilesComeAlong(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	for setting, want := range map[string]string{
		"":                     "",
		".githooks/":           ".githooks",
		"./.husky/_":           ".husky/_",
		"~/app/tools/hooks":    "tools/hooks",
		p.Home + "/app/hooks":  "hooks",
		p.Home + "/app2/hooks": "",
		"../hooks":             "",
		".git/hooks":           "",
		"/dev/null":            "",
	} {
		p.Sh(`git config core.hooksPath "$1"`, setting)
		settings, err := worktree.ReadUserSettings(t.Context(), p.Mirror.Source)
		noError(t, err)
		if got, err := settings.HooksFolder(p.Top); err != nil || got != want {
			t.Errorf("%q: got %q, %v, want %q", setting, got, err, want)
		}
	}
}

func TestTheHostsWorktreeFollowsTheCheckoutsIdentity(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	checkout := p.NewBox("box")
	for _, step := range [][2]string{
		{"git config user.email work@t.test", "work@t.test"},
		{"git config author.email author@t.test", "author@t.test"},
		{"git config --remove-section author; git config --unset user.email", "t@t.test"},
	} {
		p.Sh(step[0])
		noError(t, checkout.Mirror.Update(t.Context(), git.Transfer{}))
		settings, err := checkout.Mirror.UserSettings(t.Context())
		who := settings.Identity()
		noError(t, err)
		onHost := p.Sh(`git -C "$1" var GIT_AUTHOR_IDENT`, checkout.Dir())
		if who.Email != step[1] || !strings.Contains(onHost, "<"+step[1]+">") {
			t.Errorf("after %s: inside %q, on the host %q", step[0], who.Email, onHost)
		}
	}
}

func TestWhichRemotesASandboxGets(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	p.Sh(`git remote add self .; git remote add helper hg::https://me:secret@forge.test/app
		git remote add a.b https://me:secret@forge.test/app; git remote add disk ../app.git`)
	for _, step := range []struct {
		script       string
		forge, local bool
	}{
		{"", true, true},
		{"git remote add origin git@forge.test:mine", false, false},
		{"git config remote.pushDefault disk", false, true},
	} {
		p.Sh(step.script)
		want := []worktree.NamedRemote{
			{Name: "a.b", URL: "https://forge.test/app", Push: step.forge},
			{Name: "disk", URL: p.Home + "/app.git", Push: step.local},
		}
		source, err := worktree.ParseSource(t.Context(), p.Home+"/app")
		noError(t, err)
		if got := source.Remotes; !slices.Equal(got, want) {
			t.Errorf("after %q: got %+v, want %+v", step.script, got, want)
		}
	}
}

func TestTheHostsWorktreeFollowsALaterGlobalIdentity(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	checkout := p.NewBox("box")
	t.Setenv("GIT_CONFIG_PARAMETERS", "'user.name=once'")
	noError(t, checkout.Mirror.Update(t.Context(), git.Transfer{}))
	got := p.Sh(`unset GIT_CONFIG_PARAMETERS; git config --global user.email new@t.test
		git -C "$1" var GIT_AUTHOR_IDENT`, checkout.Dir())
	if !strings.HasPrefix(got, "t <new@t.test>") {
		t.Errorf("the author is %q", got)
	}
}
