package image

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/fault"
	"foundry/internal/image/features"
	"foundry/internal/progress"
	"foundry/internal/project/fileset"
	"foundry/worktree/worktreetest"
)

func TestAFeatureThatCannotBeHadIsLeftOut(t *testing.T) {
	f := newFixture(t)
	f.env["HOME"], f.fake.Images["base"] = t.TempDir(), backendtest.Image{ID: "sha256:1"}
	var said string
	f.Report = func(event progress.Event) { said += event.Text + "\n" }
	repo, all := fileset.Folder{Path: t.TempDir()}, fstest.MapFS{}
	for name, metadata := range map[string]string{
		"good": `{"capAdd": ["SYS_PTRACE"]}`, "docker": `{"privileged": true}`,
		"broken": "{}", "needy": `{"dependsOn": {"./broken": {}}}`,
	} {
		all[name+"/devcontainer-feature.json"] = &fstest.MapFile{Data: []byte(metadata)}
		all[name+"/install.sh"] = &fstest.MapFile{}
	}
	worktreetest.NoError(t, os.CopyFS(repo.Path, all))
	empty := httptest.NewServer(http.NotFoundHandler())
	defer empty.Close()
	absent := empty.Listener.Addr().String() + "/kit/absent:1"
	obtain := func(refs ...string) (Image, []features.Request) {
		recipe := &features.Recipe{Dir: "."}
		for _, ref := range refs {
			recipe.Requests = append(recipe.Requests, features.Request{Ref: ref})
		}
		open := func(string) (fileset.Set, error) { return repo, nil }
		found := f.obtain(Request{Name: "base", Features: recipe, Open: open})
		return found, recipe.Requests
	}

	f.refuseBuilds = true
	if found, kept := obtain("./good"); found.ID != "sha256:1" || len(kept) > 0 {
		t.Errorf("after a build that names no Feature: got %+v with %v", found, kept)
	}

	f.fake.Hook = func(method string, _ bool) error {
		failure := fault.New(backend.CodeRefused, "/bin/sh /tmp/dev-container-features/0-broken/install: exit code 1")
		return fault.OnlyIf(method == "Build" && !strings.Contains(said, "./needy is left out"), failure)
	}
	found, kept := obtain("./docker", "./good", absent, "./needy")
	if len(kept) != 1 || kept[0].Ref != "./good" {
		t.Errorf("the recipe keeps %v", kept)
	}
	for _, each := range f.fake.Images {
		if bytes.Contains(each.Built.Context, []byte("COPY 0-good")) != (each.ID == found.ID) {
			t.Errorf("the sandbox got %s, and %s has the label %v", found.ID, each.ID, each.Built.Labels)
		}
	}
	for _, want := range []string{
		"the Features are left out", "./docker is left out: it needs a privileged container",
		absent + " is left out", "./needy is left out: the Feature ./broken",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("%q is not in:\n%s", want, said)
		}
	}
}
