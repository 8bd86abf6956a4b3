package credentials

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"foundry/internal/fault"
	"foundry/state"
)

const claudeToken, anthropicKey = "sk-ant-oat01-" + key, "sk-ant-api03-" + key

// useKeyring puts the library's keyring in memory, which fails with failure if that is set.
func useKeyring(t *testing.T, failure error) state.Home {
	dir := must(os.MkdirTemp("", "bus")) // t.TempDir is too long for a socket
	bus := must(net.Listen("unix", filepath.Join(dir, "bus")))
	t.Cleanup(func() {
		if err := errors.Join(bus.Close(), os.RemoveAll(dir)); err != nil {
			t.Error(err)
		}
	})
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+bus.Addr().String())
	keyring.MockInitWithError(failure)
	return state.Home(t.TempDir())
}

func save(t *testing.T, home state.Home, name, value string) SavedLogin {
	return must(LoginOf(home, name).Save(t.Context(), NewSecret(value)))
}

func TestALoginIsInTheKeyringUntilItIsRemoved(t *testing.T) {
	home := useKeyring(t, nil)
	login := LoginOf(home, "claude")
	saved := save(t, home, "claude", claudeToken)
	grants, account := must(Plan(nil, home, env{}.get)), must(login.file()).Account
	secrets := must(Resolve(t.Context(), grants, env{}.get))
	if saved.NoKeyring != nil || secrets["CLAUDE_CODE_OAUTH_TOKEN"].Reveal() != claudeToken ||
		strings.Contains(string(must(os.ReadFile(string(login)))), key) {
		t.Fatalf("saved %+v, and got %v", saved, secrets)
	}
	wantMissing := func(why string) {
		t.Helper()
		_, err := Resolve(t.Context(), grants, env{}.get)
		if _, kept := keyring.Get(keyringService, account); kept == nil || !strings.Contains(fmt.Sprint(err), why) ||
			!strings.Contains(fault.HintOf(err), "foundry login claude") {
			t.Errorf("got %v, want %q; the keyring says %v", err, why, kept)
		}
	}
	if got := save(t, home, "claude", anthropicKey).Replaced; got != "CLAUDE_CODE_OAUTH_TOKEN" {
		t.Errorf("the second login replaced %q", got)
	}
	wantMissing("now holds ANTHROPIC_API_KEY")
	account = must(login.file()).Account
	if !must(login.Remove(t.Context())) || must(login.Remove(t.Context())) {
		t.Error("the login wasn't removed just once")
	}
	wantMissing("has been removed")
}

func TestWithoutAKeyringALoginIsInAPrivateFile(t *testing.T) {
	home := useKeyring(t, nil)
	save(t, home, "codex", key)
	save(t, home, "github", key)
	keyring.MockInitWithError(errors.New("locked"))
	saved := save(t, home, "codex", key+"2")
	mode := must(os.Stat(string(LoginOf(home, "codex")))).Mode()
	if saved.NoKeyring == nil || saved.Leftover == nil || mode != 0o600 {
		t.Errorf("saved %+v", saved)
	}
	grants := must(Plan(nil, home, env{}.get))
	if _, err := Resolve(t.Context(), grants, env{}.get); !strings.Contains(fmt.Sprint(err), "locked") {
		t.Errorf("with a locked keyring: %v", err)
	}
	if _, err := LoginOf(home, "github").Remove(t.Context()); !strings.Contains(fmt.Sprint(err), "still has") {
		t.Errorf("removing from a locked keyring: %v", err)
	}
	secrets := must(Resolve(t.Context(), must(Plan(nil, home, env{}.get)), env{}.get))
	if len(secrets) != 1 || secrets["OPENAI_API_KEY"].Reveal() != key+"2" {
		t.Errorf("got %v", secrets)
	}
}

func TestAKeyringThatHangsIsGivenUpOn(t *testing.T) {
	useKeyring(t, nil)
	ctx, interrupt := context.WithCancel(t.Context())
	_, err := inKeyring(ctx, func() (string, error) {
		interrupt()
		<-t.Context().Done()
		return "", nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestVariablesAndTheConfigComeBeforeALogin(t *testing.T) {
	home := useKeyring(t, nil)
	save(t, home, "claude", claudeToken)
	const name = "CLAUDE_CODE_OAUTH_TOKEN"
	own, elsewhere := []string{"api.anthropic.com"}, []string{"other.test"}
	for _, c := range []struct {
		host       env
		configured []Config
		want       string
	}{
		{nil, nil, "[the login for claude]"},
		{env{"GH_TOKEN": key}, nil, "[the login for claude the variable GH_TOKEN]"},
		{env{name: key}, nil, "[the variable " + name + "]"},
		{env{"ANTHROPIC_AUTH_TOKEN": key}, nil, "[the variable ANTHROPIC_AUTH_TOKEN]"},
		{nil, []Config{{Env: "ANTHROPIC_API_KEY", From: Source{File: "/key"}, Hosts: own}}, "[the file /key]"},
		{nil, []Config{{Env: name, Hosts: own}}, "[the login for claude]"},
		{nil, []Config{{Env: name, Hosts: elsewhere}}, "[the variable " + name + "]"},
	} {
		var sources []Source
		grants := must(Plan(c.configured, home, c.host.get))
		for _, grant := range grants {
			sources = append(sources, grant.From)
		}
		conflict := LoginOf(home, "claude").Conflict(name, grants)
		if fmt.Sprint(sources) != c.want || (conflict == "") != strings.Contains(c.want, "login") {
			t.Errorf("with %v and %v: got %v and %q, want %s", c.host, c.configured, sources, conflict, c.want)
		}
	}
}

func TestALoginTakesOnlyAKeyOfItsOwnKind(t *testing.T) {
	home := useKeyring(t, nil)
	for _, c := range [][3]string{
		{"opencode", anthropicKey, "ANTHROPIC_API_KEY"}, {"opencode", "sk-proj-" + key, "OPENAI_API_KEY"},
		{"opencode", "AIza" + key, "GEMINI_API_KEY"}, {"gemini", key, "GEMINI_API_KEY"},
		{"opencode", "sk-or-" + key, ""}, {"opencode", claudeToken, ""}, {"codex", anthropicKey, ""},
		{"claude", key, ""},
		{"github", "export GH_TOKEN=" + key, ""}, {"github", "short", ""}, {"github", strings.Repeat(key, 1000), ""},
	} {
		saved, err := LoginOf(home, c[0]).Save(t.Context(), NewSecret(c[1]))
		if saved.Env != c[2] || (err == nil) != (c[2] != "") || strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("%s with %.30s: got %q and %v, want %q", c[0], c[1], saved.Env, err, c[2])
		}
	}
	if err := os.WriteFile(string(LoginOf(home, "gemini")), []byte(key), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Plan(nil, home, env{}.get); !strings.Contains(fault.HintOf(err), "foundry login gemini") {
		t.Errorf("with a damaged login: %v", err)
	}
	save(t, home, "gemini", key)
}

func TestALoginRefusesAnotherProvidersKey(t *testing.T) {
	for prefix, takers := range map[string]string{
		"sk-ant-oat01-": "[claude]", "sk-ant-api03-": "[claude opencode]", "sk-ant-admin01-": "[]",
		"sk-proj-": "[codex opencode]", "AIza": "[gemini opencode]", "ghp_": "[github]", "github_pat_": "[github]",
		"unknown": "[codex gemini github]",
	} {
		var got []string
		for _, name := range LoginNames {
			if _, err := LoginOf("/home", name).variableFor(prefix + key); err == nil {
				got = append(got, name)
			} else if strings.Contains(err.Error(), key) {
				t.Errorf("%s quotes the key: %v", name, err)
			}
		}
		if fmt.Sprint(got) != takers {
			t.Errorf("%s is taken by %v, want %s", prefix, got, takers)
		}
	}
}
