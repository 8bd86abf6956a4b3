package devcontainer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/image/features"
	"foundry/internal/image/imagebuild"
	"foundry/internal/project/fileset"
)

func load(t *testing.T, text string) (*Spec, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ".devcontainer.json"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(t.Context(), fileset.Folder{Path: dir}, ".devcontainer.json", Variables{
		Repository: "shop", ID: "id", Given: map[string]string{"TAG": "1"},
	})
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	t.Setenv("OUTSIDE", "the host's")
	const text = `{ // note
	"name": "x", "privileged": false, "runArgs": ["--gpus"], "features": {"a": {}}, "customizations": {},
	"build": {"dockerfile": "docker/Dockerfile", "args": {"V": "${localEnv:TAG}", "N": 2}, "options": ["--x"]},
	"containerEnv": {"URL": "http://a/*b*/${localEnv:OUTSIDE}", "SHELLS": "${OWN}"}, "remoteEnv": {"GONE": null},
	"forwardPorts": [3000, "db:5432", "localhost:80"], "appPort": "9000:8000",
	"mounts": [
		"source=${localWorkspaceFolderBasename}-deps,target=${containerWorkspaceFolder}/deps,type=volume",
		{"type": "bind", "source": "/etc"}
	],
	"postCreateCommand": {"b": ["make", "all"], "a": "npm ci"}, "postStartCommand": null,
} // end`
	want := &Spec{
		File: ".devcontainer.json",
		Build: &imagebuild.Recipe{
			Context: "docker", Dockerfile: "docker/Dockerfile", Args: map[string]string{"V": "1", "N": "2"},
		},
		ContainerEnv: map[string]string{"URL": "http://a/*b*/", "SHELLS": "${OWN}"},
		RemoteEnv:    map[string]*string{"GONE": nil},
		Ports:        []Port{{"", 3000}, {"db", 5432}, {"", 80}, {"", 8000}},
		Volumes:      []Volume{{"shop-deps", "/workspace/deps"}},
		Create: []Stage{
			{
				{Label: "postCreateCommand a", Args: []string{"sh", "-c", "npm ci"}, Dir: "/workspace"},
				{Label: "postCreateCommand b", Args: []string{"make", "all"}, Dir: "/workspace"},
			},
		},
		Refused:  []string{"build.options", `the mount of "/etc"`, "runArgs --gpus"},
		Unset:    []string{"OUTSIDE"},
		Features: &features.Recipe{Dir: ".", Requests: []features.Request{{Ref: "a", Options: map[string]string{}}}},
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), string(wide)} {
		got, err := load(t, saved)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestABadFileNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":         "line 3",
		"":                               "it is empty",
		"{\"name\": \"caf\xe9\"}":        ".devcontainer.json: line 1 is not UTF-8",
		"[]":                             "needs an object",
		`{"image": 5}`:                   "image needs text",
		`{"forwardPorts": [70000]}`:      `"70000" is not a port`,
		`{"postCreateCommand": 5}`:       "postCreateCommand needs a command",
		`{"containerEnv": {"A": []}}`:    "containerEnv needs pairs",
		`{"dockerComposeFile": "a.yml"}`: `needs "service"`,
		`{"build": {"dockerfile": "../outside"}}`:  "leads out of the repository",
		`{"build": {"dockerfile": "/etc/passwd"}}`: "leads out of the repository",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
