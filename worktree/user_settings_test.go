package worktree

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyHooksAmongTheCheckoutsFilesComeAlong(t *testing.T) {
	r := newGitRig(t)
	checkout, _ := r.checkout("app")
	for setting, want := range map[string]string{
		"":                    "",
		".githooks/":          ".githooks",
		"./.husky/_":          ".husky/_",
		"~/app/tools/hooks":   "tools/hooks",
		r.dir + "/app/hooks":  "hooks",
		r.dir + "/app2/hooks": "",
		"../hooks":            "",
		".git/hooks":          "",
		"/dev/null":           "",
	} {
		r.sh(`git -C app config core.hooksPath "$1"`, setting)
		noError(t, checkout.Mirror.readSettings(t.Context()))
		if got, err := checkout.Mirror.hooksFolder(); err != nil || got != want {
			t.Errorf("%q: got %q, %v, want %q", setting, got, err, want)
		}
	}
}

func TestTheHostsWorktreeFollowsTheCheckoutsIdentity(t *testing.T) {
	r := newGitRig(t)
	checkout, _ := r.checkout("app")
	for _, step := range [][2]string{
		{"git -C app config user.email work@t.test", "work@t.test"},
		{"git -C app config author.email author@t.test", "author@t.test"},
		{"git -C app config --remove-section author; git -C app config --unset user.email", "t@t.test"},
	} {
		r.sh(step[0])
		noError(t, checkout.Mirror.Update(t.Context(), Transfer{}))
		who, err := checkout.Mirror.Identity(t.Context())
		noError(t, err)
		onHost := r.sh(`git -C "$1" var GIT_AUTHOR_IDENT`, checkout.Dir())
		if who.Email != step[1] || !strings.Contains(onHost, "<"+step[1]+">") {
			t.Errorf("after %s: inside %q, on the host %q", step[0], who.Email, onHost)
		}
	}
}

func TestWhichRemotesASandboxGets(t *testing.T) {
	r := newGitRig(t)
	r.sh(`cd app; git remote add self .; git remote add helper hg::https://me:secret@forge.test/app
		git remote add a.b https://me:secret@forge.test/app; git remote add disk ../app.git`)
	for _, step := range []struct {
		script       string
		forge, local bool
	}{
		{"", true, true},
		{"git -C app remote add origin git@forge.test:mine", false, false},
		{"git -C app config remote.pushDefault disk", false, true},
	} {
		r.sh(step.script)
		want := []NamedRemote{{"a.b", "https://forge.test/app", step.forge}, {"disk", r.dir + "/app.git", step.local}}
		source, err := ParseSource(t.Context(), r.dir+"/app")
		noError(t, err)
		if got := source.Remotes; !slices.Equal(got, want) {
			t.Errorf("after %q: got %+v, want %+v", step.script, got, want)
		}
	}
}

func TestCopyWithLFAtEveryBreakBetweenReads(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a\r\nb\r\n": "a\nb\n", "a\r\r\n\r": "a\r\n\r", "a\rb\n": "a\rb\n",
	} {
		var got bytes.Buffer
		noError(t, copyWithLF(&got, iotest.OneByteReader(strings.NewReader(text))))
		if got.String() != want {
			t.Errorf("%q: got %q, want %q", text, got.String(), want)
		}
	}
}

func TestTheHostsWorktreeFollowsALaterGlobalIdentity(t *testing.T) {
	r := newGitRig(t)
	checkout, _ := r.checkout("app")
	t.Setenv("GIT_CONFIG_PARAMETERS", "'user.name=once'")
	noError(t, checkout.Mirror.Update(t.Context(), Transfer{}))
	got := r.sh(`unset GIT_CONFIG_PARAMETERS; git config --global user.email new@t.test
		git -C "$1" var GIT_AUTHOR_IDENT`, checkout.Dir())
	if !strings.HasPrefix(got, "t <new@t.test>") {
		t.Errorf("the author is %q", got)
	}
}
