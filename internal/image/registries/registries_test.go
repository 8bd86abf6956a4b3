package registries

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"foundry/state"
)

func parsed(t *testing.T, lines ...string) []Registry {
	t.Helper()
	found, silent := Parse([]byte("registry " + strings.Join(append(lines, "end"), "\r\nregistry ")))
	if len(silent) > 0 {
		t.Fatal(silent)
	}
	return found
}

func write(t *testing.T, path, content string) {
	t.Helper()
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700))
	if err != nil {
		t.Fatal(err)
	}
}

func TestParse(t *testing.T) {
	for line, want := range map[string][]Registry{
		"npm https://NPM.example.com/": {
			{"npm", "npm.example.com", "https://NPM.example.com/", ""},
		},
		"npm https://me:p,w'@d@npm.example.com:8443/a?token=x": {
			{"npm", "npm.example.com:8443", "https://npm.example.com:8443/a", ""},
		},
		"go https://a.example|http://b.example:80,direct": {
			{"go", "a.example", "https://a.example", ""}, {"go", "b.example", "http://b.example:80", ""},
		},
		`cargo registry = "sparse+https://c.example/index/"`: {{"cargo", "c.example", "https://c.example/index/", ""}},
		"pip https://dl.example/Ab3dEf6hIj9lMn2p/simple":     {{"pip", "dl.example", "", ""}},
		"pip http://[2001:db8::1]:81/": {
			{"pip", "[2001:db8::1]:81", "http://[2001:db8::1]:81/", ""},
		},
		"pip https://token:12/34@pip.example/": nil,
		"npm http://localhost:4873":            nil,
		"npm http://127.0.0.2:4873":            nil,
		"npm http://[::1]:4873":                nil,
		"npm http://0.0.0.0:4873":              nil,
		"npm http://169.254.1.1":               nil,
		"npm https://*.example.com":            nil,
		"yarn undefined":                       nil,
		"apt file:///srv/debs":                 nil,
	} {
		if diff := cmp.Diff(want, parsed(t, line)); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
	found, silent := Parse([]byte("registry npm https://npm.example.com\nregistry go https://go.example.co"))
	if len(found) != 1 || len(silent) == 0 {
		t.Errorf("output that was cut short was accepted: %v, %q", found, silent)
	}
}

func TestCombine(t *testing.T) {
	host := parsed(t, "npm https://mirror.example/npm/", "go https://go.example/", "pip-extra https://more.example",
		"apt https://vendor.example")
	image := parsed(t, "npm https://npm.example/", "go https://go.example", "pip https://pypi.org/simple",
		"apt http://debs.example/")
	want := Access{
		Allow: []string{
			"debs.example", "files.pythonhosted.org", "go.example", "mirror.example", "more.example", "npm.example",
			"pypi.org",
		},
		Env: map[string]string{
			"COREPACK_NPM_REGISTRY":    "https://mirror.example/npm",
			"PIP_EXTRA_INDEX_URL":      "https://more.example",
			"YARN_NPM_REGISTRY_SERVER": "https://mirror.example/npm",
			"npm_config_registry":      "https://mirror.example/npm",
		},
		NPM: "https://mirror.example/npm",
	}
	if diff := cmp.Diff(want, Combine(host, image), cmpopts.IgnoreUnexported(Access{})); diff != "" {
		t.Error(diff)
	}
	if env := Combine(host, nil).Env; env["GOPROXY"] != "https://go.example,direct" {
		t.Errorf("an image without Go gets %q", env)
	}
}

func TestYarnAndCorepackFollowNPMEvenWhereItIsTheImagesOwn(t *testing.T) {
	npm := parsed(t, "npm https://npm.example/")
	want := map[string]string{
		"COREPACK_NPM_REGISTRY": "https://npm.example", "YARN_NPM_REGISTRY_SERVER": "https://npm.example",
	}
	for _, host := range [][]Registry{npm, nil} {
		if diff := cmp.Diff(want, Combine(host, npm).Env); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOnHostAsksTheRealGo(t *testing.T) {
	user, home := t.TempDir(), state.Home(t.TempDir())
	settings := filepath.Join(user, "goenv")
	environ := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + user, "GOENV=" + settings}
	for sumDB, want := range map[string]string{
		"sum.example+033de0ae+Ac4z": "sum.example", "sum.example+1+A https://sums.example:8443/db": "sums.example:8443",
	} {
		write(t, settings, "GOPROXY=https://me:hunter2@go.example/mod,direct\nGOSUMDB="+sumDB+"\n")
		found, err := OnHost(t.Context(), home, environ, nil)
		allow := Combine(found, nil).Allow
		if err != nil || !slices.Contains(allow, "go.example") || !slices.Contains(allow, want) {
			t.Errorf("GOSUMDB=%s: %s or go.example is missing; error %v", sumDB, want, err)
		}
	}
	stored, err := os.ReadFile(home.Cache("registries", "host.json"))
	if err != nil || strings.Contains(string(stored), "hunter2") {
		t.Errorf("the cache holds the password, or can't be read: %v", err)
	}
}

func TestOnHostAsksAgainOnlyAfterAChange(t *testing.T) {
	user, home := t.TempDir(), state.Home(t.TempDir())
	write(t, filepath.Join(user, "bin/gem"), "#!/bin/sh\necho >>\"$HOME/calls\"\necho https://gems.example\n")
	environ := []string{"PATH=" + filepath.Join(user, "bin"), "HOME=" + user}
	for _, step := range []struct {
		name   string
		change func()
		calls  int
	}{
		{"the first use", func() {}, 1},
		{"an unrelated variable", func() { environ = append(environ, "TERM=dumb") }, 1},
		{"a tool's variable", func() { environ = append(environ, "npm_config_registry=https://npm.example") }, 2},
		{"a config file", func() { write(t, filepath.Join(user, ".gemrc"), "x") }, 3},
		{"a damaged cache", func() { write(t, home.Cache("registries", "host.json"), "{") }, 4},
	} {
		step.change()
		found, err := OnHost(t.Context(), home, environ, nil)
		calls, readErr := os.ReadFile(filepath.Join(user, "calls"))
		if err != nil || readErr != nil || len(found) != 1 || len(calls) != step.calls {
			t.Errorf("after %s: %v, %d calls, errors %v, %v", step.name, found, len(calls), err, readErr)
		}
	}
}

func TestInImageRunsOncePerImage(t *testing.T) {
	home, runs := state.Home(t.TempDir()), 0
	run := func(context.Context, string) ([]byte, error) {
		runs++
		return []byte("registry npm https://npm.example\nregistry end\n"), nil
	}
	for _, id := range []string{"sha256:a", "sha256:b", "sha256:a"} {
		if found, err := InImage(t.Context(), home, id, run, nil); err != nil || len(found) != 1 {
			t.Fatal(found, err)
		}
	}
	if runs != 2 {
		t.Errorf("%d runs for two images", runs)
	}
}
