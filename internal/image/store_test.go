package image

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/imagebuild"
	"foundry/internal/progress"
	"foundry/internal/project/fileset"
	"foundry/state"
	"foundry/worktree/worktreetest"
)

func TestMain(m *testing.M) {
	// The host's package tools are slow to start, and their answers differ from one machine to the next.
	if err := os.Setenv("PATH", os.DevNull); err != nil {
		panic(err)
	}
	m.Run()
}

type fixture struct {
	*testing.T
	Store
	fake   *backendtest.Fake
	env    map[string]string
	builds atomic.Int32
	// refuseBuilds has the back end refuse each build.
	refuseBuilds bool
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, fake: backendtest.New(), env: map[string]string{}}
	f.Store = Store{
		Backend: f.fake, Home: state.Home(filepath.Join(t.TempDir(), "foundry")),
		Settings: config.Build{BaseImage: "base", Network: "builds"},
		Getenv:   func(name string) string { return f.env[name] },
	}
	f.fake.Hook = func(method string, done bool) error {
		if method != "Build" || done {
			return nil
		}
		f.builds.Add(1)
		return fault.OnlyIf(f.refuseBuilds, fault.New(backend.CodeRefused, "a step failed"))
	}
	return f
}

func (f *fixture) obtain(request Request) Image {
	f.Helper()
	found, err := f.Obtain(f.Context(), request)
	worktreetest.NoError(f, err)
	return found
}

func (f *fixture) wantImage(request Request, want Image) {
	f.Helper()
	if got := f.obtain(request); got != want {
		f.Errorf("%+v: got %+v, want %+v", request, got, want)
	}
}

func (f *fixture) wantUnavailable(request Request, words string) {
	f.Helper()
	_, err := f.Obtain(f.Context(), request)
	if worktreetest.WantFailure(f.T, err, words); fault.CodeOf(err) != CodeUnavailable || fault.HintOf(err) == "" {
		f.Errorf("%v has the code %s and the hint %q", err, fault.CodeOf(err), fault.HintOf(err))
	}
}

func (f *fixture) wantBuilds(want int32) {
	f.Helper()
	if got := f.builds.Load(); got != want {
		f.Errorf("%d builds, want %d", got, want)
	}
}

func TestAnImageIsPulledOnlyIfItIsMissing(t *testing.T) {
	f := newFixture(t)
	f.wantUnavailable(Request{Name: "db"}, "the registry has no image db")
	f.fake.Registry["db"] = backendtest.Image{ID: "sha256:1"}
	f.wantImage(Request{Name: "db"}, Image{Name: "db", ID: "sha256:1", Ref: "db"})
	f.fake.Registry["db"] = backendtest.Image{ID: "sha256:2"}
	f.wantImage(Request{Name: "db"}, Image{Name: "db", ID: "sha256:1", Ref: "db"})
}

func TestAPublicImageIsPulledInSpiteOfAnExpiredLogin(t *testing.T) {
	f := newFixture(t)
	f.env["DOCKER_CONFIG"], f.fake.Registry["hub.test/db"] = t.TempDir(), backendtest.Image{ID: "sha256:1"}
	logins := []byte(`{"auths": {"hub.test": {"username": "me", "password": "expired"}}}`)
	worktreetest.NoError(t, os.WriteFile(filepath.Join(f.env["DOCKER_CONFIG"], "config.json"), logins, 0o600))
	f.Backend = refusingLogins{f.fake}
	f.obtain(Request{Name: "hub.test/db", AsUser: true})
	f.wantUnavailable(Request{Name: "hub.test/private", AsUser: true}, "incorrect password")
}

type refusingLogins struct{ backend.Builder }

func (b refusingLogins) Pull(ctx context.Context, request backend.Pull, report progress.Reporter) error {
	if request.Login.Username != "" {
		return fault.New(backend.CodeRefused, "incorrect password")
	}
	return b.Builder.Pull(ctx, request, report)
}

func TestAContainerKeepsTheImageThatItRanBefore(t *testing.T) {
	f := newFixture(t)
	f.fake.Images["db"], f.fake.Images["untagged"] = backendtest.Image{ID: "new"}, backendtest.Image{ID: "old"}
	f.wantImage(Request{Name: "db", ID: "old"}, Image{Name: "db", ID: "old", Ref: "old"})
	delete(f.fake.Images, "untagged")
	f.wantImage(Request{Name: "db", ID: "old"}, Image{Name: "db", ID: "new", Ref: "db"})
}

func TestABackEndThatGivesNoAnswerIsNotAMissingImage(t *testing.T) {
	f := newFixture(t)
	silent := fault.New(fault.Engine, "no answer")
	f.fake.Hook = func(method string, _ bool) error { return fault.OnlyIf(method == "ImageID", silent) }
	f.fake.Registry["db"] = backendtest.Image{ID: "sha256:1"}
	if _, err := f.Obtain(t.Context(), Request{Name: "db"}); !errors.Is(err, silent) || len(f.fake.Images) > 0 {
		t.Errorf("got %v, and the images %v", err, f.fake.Images)
	}
}

func TestTheDefaultImageIsBuiltOnceForAllWhoAsk(t *testing.T) {
	f := newFixture(t)
	var group errgroup.Group
	for _, name := range []string{"", "", "foundry-sandbox:earlier"} {
		group.Go(func() error {
			_, err := f.Obtain(t.Context(), Request{Name: name, OrDefault: true})
			return err
		})
	}
	worktreetest.NoError(t, group.Wait())
	f.wantBuilds(1)
	name, err := DefaultName(f.Settings)
	worktreetest.NoError(t, err)
	if request := f.fake.Images[name].Built; request.Network != "builds" || request.Home != f.Home.ID() {
		t.Errorf("it was built on the network %q for the home %q", request.Network, request.Home)
	}
	// A service that names such an image doesn't get the default one.
	f.wantUnavailable(Request{Name: "foundry-sandbox:earlier"}, "the registry has no image")

	for _, rebuild := range []bool{false, true} {
		if found, err := f.BuildDefault(t.Context(), rebuild); err != nil || found.Built != rebuild {
			t.Errorf("with rebuild %v: got %+v, %v", rebuild, found, err)
		}
	}
	f.wantBuilds(2)

	f.Settings.BaseImage, f.refuseBuilds = "other", true
	f.wantUnavailable(Request{OrDefault: true}, "a step failed")
}

func TestARecipeBuildsOnlyTheFilesThatItsNameStandsFor(t *testing.T) {
	f := newFixture(t)
	folder := fileset.Folder{Path: t.TempDir()}
	write := func(text string) {
		worktreetest.NoError(t, os.WriteFile(filepath.Join(folder.Path, "Dockerfile"), []byte(text), 0o644))
	}
	write("FROM base\n")
	recipe := imagebuild.Recipe{Dir: folder.Path, Context: ".", Dockerfile: "Dockerfile"}
	digest, err := recipe.Digest(t.Context(), folder)
	worktreetest.NoError(t, err)
	request := Request{Name: imagebuild.Tag(digest), Recipe: &recipe, OrDefault: true}
	request.Open = func(dir string) (fileset.Set, error) { return fileset.Folder{Path: dir}, nil }

	write("FROM base\nRUN other\n")
	f.wantUnavailable(request, "that it was built from have changed")
	f.wantBuilds(0)

	write("FROM base\n")
	f.refuseBuilds = true
	f.wantUnavailable(request, "Dockerfile: a step failed")
	f.refuseBuilds = false
	built := f.obtain(request)
	f.wantImage(request, Image{Name: request.Name, ID: built.ID, Ref: request.Name})
	f.wantBuilds(2)
}

func TestPackagesGoOnTopOnce(t *testing.T) {
	f := newFixture(t)
	f.fake.Images["base"] = backendtest.Image{ID: "sha256:1"}
	request := Request{Name: "base", Packages: []string{"jq"}}
	first := f.obtain(request)
	want := Image{Name: "base", ID: first.ID, Ref: first.ID}
	f.wantImage(request, want)
	request.ID = first.ID
	f.wantImage(request, want)
	f.wantBuilds(1)
	for _, each := range f.fake.Images {
		onBase := each.Built.Args["BASE"] == "sha256:1" && bytes.Contains(each.Built.Context, []byte("jq"))
		if onBase != (each.ID == first.ID) {
			t.Errorf("the sandbox got %s, and %s was built with %v", first.ID, each.ID, each.Built.Args)
		}
	}
}
