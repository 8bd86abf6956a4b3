package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/fault"
	"foundry/internal/parse"
	"foundry/network"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

// userEnv is the environment of a user with that config file, and NAME=VALUE pairs.
func userEnv(t testing.TB, file string, pairs ...string) func(string) string {
	env := map[string]string{"HOME": "/home/me", "XDG_CONFIG_HOME": t.TempDir()}
	write(t, env["XDG_CONFIG_HOME"]+"/foundry/config.yaml", file)
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return func(name string) string { return env[name] }
}

// checkout makes a folder with that local file.
func checkout(t testing.TB, local string) string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, LocalFile), local)
	return dir
}

func resolve(t testing.TB, getenv func(string) string, repo Repo, trusted bool) Result {
	t.Helper()
	layers, err := Load(getenv, repo)
	must(t, err)
	result, err := layers.Resolve(trusted)
	must(t, err)
	return result
}

func (v Value) plain() Value { return v }

// lines lists the values that are not built in.
func lines[T interface{ plain() Value }](values []T) []string {
	var out []string
	for _, value := range values {
		if v := value.plain(); v.Layer != BuiltIn {
			out = append(out, fmt.Sprintf("%s %s=%s", v.Layer, v.Key, v.Value))
		}
	}
	return out
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func expect(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error()+" "+fault.HintOf(err), text) {
			t.Errorf("got error %v with hint %q, want %q", err, fault.HintOf(err), text)
		}
	}
}

func TestDefaults(t *testing.T) {
	env := userEnv(t, "", "XDG_CONFIG_HOME=/nowhere", "FOUNDRY_HOME=/x", "FOUNDRY_ENV=x")
	c := resolve(t, env, Repo{}, false).Config
	same(t, c.Resources, Resources{Memory: 8 << 30, PIDs: 8192})
	same(t, c.Network.Mode, network.Limited)
	same(t, c.Network.Pool.String(), "10.213.0.0/16")
	same(t, []Duration{c.Trash.Keep, c.Git.Timeout}, []Duration{Duration(14 * 24 * time.Hour), Duration(time.Minute)})
}

func TestLaterLayersWinAndListsAddUp(t *testing.T) {
	env := userEnv(t,
		"image: a\nworkdir: u\nnetwork: {allow: [a.example], mode: none}\nenv: {A: 1, B: 010}\nmounts: ['~/x:/x:ro']\n",
		"FOUNDRY_NETWORK_MODE=limited", "FOUNDRY_NETWORK_ALLOW=c.example, d.example",
		`FOUNDRY_NETWORK_DENY=["GET,PUT e.example"]`, "FOUNDRY_BUILD_BASE_IMAGE=base")
	src := checkout(t, "image: c\ninclude: [.env]")
	result := resolve(t, env, Repo{
		Project:  []byte("image: b\nnetwork: {allow: [b.example, A.example]}\nenv: {A: 2}\ncopies: [notes:docs/]"),
		Checkout: src,
	}, true)
	same(t, lines(result.Values), []string{
		"local image=c", "environment build.base_image=base", "project env.A=(hidden)", "user env.B=(hidden)",
		"user mounts=/home/me/x:/x:ro", "project copies=" + src + "/notes:docs/", "local include=.env",
		"user workdir=u",
		"environment network.mode=limited", "project network.allow=a.example", "project network.allow=b.example",
		"environment network.allow=c.example", "environment network.allow=d.example",
		"environment network.deny=GET,PUT e.example",
	})
	same(t, result.Config.Env, Variables{"A": "2", "B": "010"})
	same(t, fmt.Sprint(result.Config.Network.Allow), "[a.example b.example c.example d.example]")
	same(t, []bool{result.SetByRepository("image"), result.SetByRepository("workdir")}, []bool{true, false})
	got, err := result.Get("include")
	must(t, err)
	same(t, got, []Value{{Key: "include", Value: ".env", Layer: Local, Source: LocalFile, Line: 2}})
	_, err = result.Get("imag")
	expect(t, err, "did you mean image?")
}

func TestListingHoldsNoSecret(t *testing.T) {
	result := resolve(t,
		userEnv(t, "env: {K: hunter2}\ncredentials: [{env: K2, hosts: [a.example], from: {command: [echo, hunter2]}}]"),
		Repo{}, false)
	listing, err := json.Marshal(result)
	must(t, err)
	if strings.Contains(string(listing), "hunter2") || !strings.Contains(string(listing), "echo") {
		t.Errorf("the listing is %s", listing)
	}
	same(t, result.Config.Credentials[0].From.Command, []string{"echo", "hunter2"})
}

func TestSpellingsReadTheSame(t *testing.T) {
	plain := "network:\n  mode: none\n  deny:\n    - a.example\nresources:\n  cpus: 2\n"
	want := lines(resolve(t, userEnv(t, plain), Repo{}, false).Values)
	same(t, len(want), 3)
	for _, text := range []string{
		strings.ReplaceAll(plain, "\n", "\r\n"),
		strings.ReplaceAll(plain, "\n", " # why\n\n"),
		"\ufeff" + plain,
		"\ufeff# first\n---\n" + plain + "mounts:\nenv:\ngit:\n---\n",
		`{"network": {"mode": "none", "deny": ["a.example"]}, "resources": {"cpus": "2.0"}}`,
		"x-a: &h a.example\nx-b: &n {mode: limited, deny: [*h]}\nnetwork: {<<: *n, mode: none}\nresources: {cpus: 2}",
	} {
		same(t, lines(resolve(t, userEnv(t, text), Repo{}, false).Values), want)
	}
	for _, empty := range []string{"", "\ufeff", "# nothing\r\n", "---\n", "{}"} {
		same(t, lines(resolve(t, userEnv(t, empty), Repo{}, false).Values), nil)
	}
}

func TestErrorsSayWhereAndWhatIsValid(t *testing.T) {
	bomb := "x-0: &a0 {}\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string][]string{
		"\nnetwerk: {}":        {":2: unknown key \"netwerk\"", "did you mean network?"},
		"network:\n  alow: []": {":2: unknown key \"network.alow\"", "did you mean allow?"},
		"network.mode: none":   {"`mode:` indented under `network:`"},
		"network:\n  mode: hostonly": {
			":2: network.mode", "did you mean host-only?", "limited, host-only, none",
		},
		"network:\n  allow:\n  - a.example\n  - '*'": {":4: network.allow", "allows too much"},
		"network:\n  allow: a.example":               {":2: network.allow needs a list"},
		"network:\n  deny: [*.example.com]":          {":2: not valid YAML", "quote"},
		"network: {pool: 10.0.0.0/28}":               {"at least a /27"},
		"network: {connect_to: {a.example: b}}":      {"HOST:PORT"},
		"credentials:\n- env: K":                     {":2: credentials", "has no hosts"},
		"credentials:\n- env: K\n  host: [a]":        {":3:", "did you mean hosts?"},
		"credentials: [{env: K, hosts: ['*.com']}]":  {"allows too much"},
		"resources: {memory: 8}":                     {"the least is 6m"},
		"resources: {cpus: -1}":                      {"too small"},
		"resources: {pids: 1.5}":                     {"whole number"},
		"trash: {keep: 14}":                          {"not a duration", "14d"},
		"image: a\nimage: b":                         {":2:", "already set on line 1"},
		"image: a\n---\nimage: b":                    {"second YAML document"},
		"image: --rm":                                {"my/image:tag"},
		"env: [A=1]":                                 {"env needs `name: value` pairs"},
		"env:\n  A:":                                 {":2:", `env."A" has no value`},
		"mounts: [/x]":                               {"SOURCE:TARGET"},
		"include: [../x]":                            {"inside the repository"},
		"include:\n- !x":                             {"quotes"},
		"just words":                                 {"the file needs"},
		"env: &a {<<: *a}":                           {"holds itself"},
		bomb + "env: *a30":                           {"more than"},
		strings.Repeat("#", parse.MaxBytes+1):        {"larger than 1 MiB"},
	} {
		_, err := Load(userEnv(t, text), Repo{})
		expect(t, err, append(want, "config.yaml")...)
		same(t, fault.CodeOf(err), fault.Config)
	}
	_, err := Load(userEnv(t, "", "FOUNDRY_NETWORK_MODE=off"), Repo{})
	expect(t, err, "FOUNDRY_NETWORK_MODE: network.mode")
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]string{
		"2w": "14d", "1d12h": "36h", "1.5h": "90m", "0": "0", "": "", "7": "", "-1s": "", "99999999w": "",
	} {
		if got, err := ParseDuration(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("duration %q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"8G": "8g", "1.5 GiB": "1536m", "2Gi": "2g", "1000": "1000", "0": "0", "": "", "-1g": "", "1e30g": "",
		"0.1": "", "lots": "",
	} {
		if got, err := ParseSize(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("size %q: got %v, %v", text, got, err)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	const file = "image: a\nnetwork:\n  allow: [a.example, '*.b.example']\nenv: {A: b}\n" +
		"credentials: [{env: K, hosts: [a.example]}]\nmounts: ['/a:/b']\n"
	env := userEnv(b, file)
	for b.Loop() {
		resolve(b, env, Repo{Project: []byte(file)}, false)
	}
}
