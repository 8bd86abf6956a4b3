package oci

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/progress"
	"foundry/worktree/worktreetest"
)

func newUser(t *testing.T, config string, env map[string]string) (User, *string) {
	env["DOCKER_CONFIG"] = t.TempDir()
	worktreetest.NoError(t, os.WriteFile(filepath.Join(env["DOCKER_CONFIG"], "config.json"), []byte(config), 0o600))
	said := new(string)
	user := User{Getenv: func(name string) string { return env[name] }}
	user.Report = func(e progress.Event) { *said += e.Text }
	return user, said
}

func TestALoginServesOnlyItsRegistry(t *testing.T) {
	user, said := newUser(t, `{"credHelpers": {"helped.test": "absent"}, "auths": {
		"https://index.docker.io/v1/": {"auth": "bWU6aHVi"}, "https://own.test:5000": {"auth": "bWU6b3du"}}}`,
		map[string]string{})
	for image, want := range map[string]string{"debian:12": "hub", "own.test:5000/a/b": "own", "own.test/a/b": ""} {
		login := user.Login(t.Context(), image)
		if login.Password.Reveal() != want || user.HasAccess(image) != (want != "") {
			t.Errorf("%s: got %q, want %q", image, login.Password.Reveal(), want)
		}
		if printed := fmt.Sprintf("%+v", login); want != "" && strings.Contains(printed, want) {
			t.Error("the login prints as", printed)
		}
	}
	if user.Login(t.Context(), "helped.test/a/b"); !strings.Contains(*said, "docker-credential-absent") {
		t.Error("a missing helper:", *said)
	}
}

func TestABuildGetsAProxyThatItCanReachAndNotStore(t *testing.T) {
	const withLogin, local = "http://me:p@ss@proxy.test:3128", "127.0.0.1:3128"
	for _, c := range []struct{ config, proxy, network, declared, want string }{
		{"", withLogin, "", "", withLogin},
		{"", withLogin, "", "HTTPS_PROXY", "http://proxy.test:3128"},
		{"", withLogin, "none", "", ""},
		{"", local, "", "", ""},
		{"", local, "host", "", local},
		{`{"proxies": {"default": {"httpsProxy": "http://stated.test"}}}`, local, "", "", "http://stated.test"},
	} {
		user, _ := newUser(t, c.config, map[string]string{"https_proxy": c.proxy})
		if got := user.ProxyArgs(c.network, []string{c.declared})["HTTPS_PROXY"]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPlainHTTPGoesOnlyToLoopback(t *testing.T) {
	var dialled []string
	transport := secureTransport{&http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			return nil, net.ErrClosed
		},
	}}
	for _, address := range []string{"http://registry.test", "https://registry.test", "http://localhost"} {
		if response, err := (&http.Client{Transport: transport}).Get(address); err == nil {
			t.Fatal(response.Body.Close())
		}
	}
	if got := strings.Join(dialled, " "); got != "registry.test:443 localhost:80" {
		t.Error("dialled", got)
	}
}
