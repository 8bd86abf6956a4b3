package services

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/project/fileset"
)

// source writes files, given as name, content, into a folder beside one that holds a secret.
func source(t *testing.T, files ...string) *Source {
	t.Helper()
	base := t.TempDir()
	files = append(files, "../host/secret.env", "KEY=secret", "../host/compose.yaml",
		"services: {stolen: {image: secret}}")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(base, "repo", files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		content := strings.ReplaceAll(files[i+1], "HOST/", base+"/host/")
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../host", filepath.Join(base, "repo", "link")); err != nil {
		t.Fatal(err)
	}
	return &Source{Label: files[0], Set: fileset.Folder{Path: filepath.Join(base, "repo")}, Files: files[:1]}
}

func run(t *testing.T, from *Source, choice Choice) ([]Service, error) {
	t.Helper()
	loaded, err := Load(t.Context(), from, map[string]string{"GIVEN": "flag"})
	if err != nil {
		return nil, err
	}
	choice.Profiles, choice.Within = append(choice.Profiles, loaded.Profiles...), from
	running, _, err := Choose(loaded.Services, choice)
	return running, err
}

func TestFilesReferToEachOtherWithinTheirSet(t *testing.T) {
	t.Setenv("OUTSIDE", "the host's")
	running, err := run(t, source(t,
		"deploy/compose.yaml", "\ufeff"+`
include: [../lib/cache.yaml]
services:
  web:
    extends: {file: ../lib/base.yaml, service: base}
    environment: {A: "${GIVEN}", B: "${DOT}", C: "[${OUTSIDE}]", OUTSIDE: null, D: 5}
    depends_on: [cache]
`, "deploy/.env", "DOT=dot\r\nGIVEN=file\r\n",
		"lib/base.yaml", "services: {base: {extends: {file: deeper/root.yaml, service: root}, env_file: base.env}}",
		"lib/base.env", "A=overridden\nE=$DOT",
		"lib/deeper/root.yaml", "services: {root: {image: web, volumes: [./init.sql:/init.sql]}}",
		"lib/deeper/init.sql", "",
		"lib/cache.yaml", "services: {cache: {build: ., ports: [6379]}}",
	), Choice{})
	if err != nil || len(running) != 2 {
		t.Fatal(running, err)
	}
	cache, web := running[0], running[1]
	env := map[string]string{"A": "flag", "B": "dot", "C": "[]", "D": "5", "E": "dot"}
	if diff := cmp.Diff(env, web.Env); diff != "" {
		t.Error(diff)
	}
	got := fmt.Sprint(web.Copies[0].Name, web.DependsOn, cache.Build.Dockerfile, cache.Ports)
	if want := "lib/deeper/init.sql[{cache service_started false}]lib/Dockerfile[{6379 6379}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNoFileOutsideTheSetIsRead(t *testing.T) {
	for _, text := range []string{
		"include: [HOST/compose.yaml]",
		"include: [../host/compose.yaml]",
		"include: [link/compose.yaml]",
		"include: [{path: other.yaml, env_file: HOST/secret.env}]",
		"services: {a: {extends: {file: HOST/compose.yaml, service: stolen}}}",
		"services: {a: {extends: {file: link/compose.yaml, service: stolen}}}",
		"services: {a: {extends: {file: '${UP:-..}/host/compose.yaml', service: stolen}}}",
		"x-f: &f ../host/compose.yaml\nservices: {a: {extends: {<<: {file: *f}, service: stolen}}}",
		"services: {a: {image: a, env_file: link/secret.env}}",
		"services: {a: {image: a, volumes: [./link/secret.env:/key]}}",
		"services: {a: {build: ../host}}",
		"services: {a: {build: {context: ., dockerfile: ../host/secret.env}}}",
	} {
		running, err := run(t, source(t, "compose.yaml", text, "other.yaml", "services: {b: {image: $KEY}}"), Choice{})
		if err == nil || !strings.Contains(err.Error(), "lies outside") && !strings.Contains(err.Error(), "symlink") {
			t.Errorf("%s: got %v, %v", text, running, err)
		}
	}
}

func TestWhichServicesRun(t *testing.T) {
	const text = `
services:
  app: {image: a, depends_on: [needed], network_mode: "service:db"}
  db: {image: a}
  needed: {image: a, profiles: [other]}
  tool: {image: a, profiles: [tools], depends_on: {absent: {condition: service_started, required: false}}}
  unusable: {build: /elsewhere, profiles: [never]}
`
	for want, choice := range map[string]Choice{
		"app db needed":            {},
		"db@localhost needed":      {Dev: "app", Only: []string{}},
		"db@localhost needed tool": {Dev: "app", Profiles: []string{"tools"}},
		"app db needed tool":       {Only: []string{"app", "tool"}},
	} {
		running, err := run(t, source(t, "compose.yaml", text), choice)
		var names []string
		for _, service := range running {
			if names = append(names, service.Name); service.SharesLocalhost {
				names[len(names)-1] += "@localhost"
			}
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestTheDevContainerHearsOnlyOfTheMountsThatItLacks(t *testing.T) {
	const mounts = "volumes: [..:/above, .:/top, ./conf:/conf, /etc:/etc]"
	from := source(t, "compose.yaml", "services: {app: {image: a, "+mounts+"}, db: {image: a, "+mounts+"}}",
		"conf/file", "")
	loaded, err := Load(t.Context(), from, nil)
	if err != nil {
		t.Fatal(err)
	}
	running, dev, err := Choose(loaded.Services, Choice{Dev: "app"})
	if err != nil {
		t.Fatal(err)
	}
	remarks := func(s Service) [][]string { return [][]string{s.Refused, s.Rewritten, s.Ignored} }
	if diff := cmp.Diff([][]string{
		{"the host mount at /above", "the host mount at /etc"},
		{"/top is a read-only copy", "/conf is a read-only copy"},
		nil,
	}, remarks(running[0])); diff != "" {
		t.Error(diff)
	}
	want := [][]string{{"the host mount at /etc"}, nil, {"the mount at /conf"}}
	if diff := cmp.Diff(want, remarks(dev[0])); diff != "" {
		t.Error(diff)
	}
}

func TestABadFileNamesItsFault(t *testing.T) {
	manyMounts := ""
	for i := range MaxMounts + 1 {
		manyMounts += fmt.Sprintf("/m%d,", i)
	}
	for text, want := range map[string]string{
		"":                            "is empty",
		"services:\n  a: [":           "line 2",
		"include: [compose.yaml]":     "includes itself",
		"services: {a: {imag: a}}":    "imag",
		"services: {a: {command: x}}": "needs an image",
		"services: {a: {image: a, volumes: [" + manyMounts + "]}}":                   "257 mounts",
		"services: {dev: {image: a}}":                                                "give the service another",
		"services: {a: {image: '${X:?set X}'}}":                                      "set X",
		"services: {a: {image: a, depends_on: [b]}}":                                 "no such service",
		"services: {a: {image: a, depends_on: [b]}, b: {image: a, depends_on: [a]}}": "a -> b -> a",
		"services: {a: {extends: {file: [], service: b}}}":                           "wrong type",
	} {
		_, err := run(t, source(t, "compose.yaml", text), Choice{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
