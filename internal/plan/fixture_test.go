package plan

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/fault"
	"foundry/internal/image"
	"foundry/internal/image/registries"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/state"
	"foundry/worktree/worktreetest"
)

// The registries that the host's npm and every image name. Nothing is sent to them.
const hostRegistry, imageRegistry = "npm.host.invalid", "pip.image.invalid"

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "foundry-plan-")
	if err == nil {
		err = isolate(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
}

// isolate hides the user's settings, and leaves sh, git, grep and a stand-in for npm as the only programs.
func isolate(dir string) error {
	git, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	grep, err := exec.LookPath("grep")
	if err != nil {
		return err
	}
	os.Clearenv()
	npm := "#!/bin/sh\necho 'registry = \"https://" + hostRegistry + "/\"'\n"
	return errors.Join(
		os.Symlink(grep, filepath.Join(dir, "grep")),
		os.Symlink(git, filepath.Join(dir, "git")), os.Symlink("/bin/sh", filepath.Join(dir, "sh")),
		os.WriteFile(filepath.Join(dir, "npm"), []byte(npm), 0o755),
		os.Setenv("PATH", dir), os.Setenv("HOME", dir), os.Setenv("GIT_CONFIG_NOSYSTEM", "1"),
	)
}

type contents = map[string]string

// fixture is a user with a config, a checkout and a foundry home, on a back end in memory.
type fixture struct {
	*testing.T
	dir, checkout string
	host          *record.Host
	fake          *backendtest.Fake
	env           map[string]string

	lock sync.Mutex
	said string
}

// newFixture commits the files. The user's config names the image "usual".
func newFixture(t *testing.T, committed contents) *fixture {
	t.Parallel()
	dir, err := state.RealPath(t.TempDir())
	worktreetest.NoError(t, err)
	f := &fixture{T: t, dir: dir, checkout: filepath.Join(dir, "app"), fake: backendtest.New()}
	// No guest answers in its containers.
	f.fake.Serve = func(backend.ID, backend.Target, io.ReadWriteCloser) {}
	f.env = map[string]string{"HOME": filepath.Join(dir, "user"), "FOUNDRY_ROOT": "read-only"}
	locate := func(context.Context, string, string, func()) (string, error) { return "/host/guest", nil }
	f.host = &record.Host{
		Home: state.Home(filepath.Join(dir, "foundry")), Driver: f.fake, Programs: record.Programs{LocateGuest: locate},
		Getenv: func(name string) string { return f.env[name] },
		Report: func(event progress.Event) {
			f.lock.Lock()
			defer f.lock.Unlock()
			f.said += event.Text + "\n"
		},
	}
	f.configure("")
	f.write("app/README", "hello")
	for name, text := range committed {
		f.write("app/"+name, text)
	}
	f.sh("git init -q -b main --template=; git config maintenance.auto false; git add -A; git commit -qm first")
	f.addImage("usual")
	return f
}

// write writes a file below the fixture's folder, and returns its path.
func (f *fixture) write(name, text string) string {
	path := filepath.Join(f.dir, name)
	worktreetest.NoError(f, os.MkdirAll(filepath.Dir(path), 0o755))
	worktreetest.NoError(f, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (f *fixture) configure(text string) {
	f.write("user/.config/foundry/config.yaml", "image: usual\n"+text)
}

// sh runs a script in the checkout.
func (f *fixture) sh(script string) string {
	f.Helper()
	return strings.TrimSpace(worktreetest.ShellWith(f.T, f.checkout, script))
}

// addImage gives the back end an image, and the home's caches what a look into it finds.
func (f *fixture) addImage(name string, volumes ...string) {
	id := "sha256:" + name
	f.fake.Images[name] = backendtest.Image{ID: id}
	_, err := image.Inspect(f.Context(), f.host.Home, id, func() (image.Facts, error) {
		const passwd = "root:x:0:0::/root:/bin/sh\n"
		return image.Facts{Path: "/image/bin", Shell: "/bin/sh", Passwd: passwd, Volumes: volumes}, nil
	})
	worktreetest.NoError(f, err)
	_, err = registries.InImage(f.Context(), f.host.Home, id, func(context.Context, string) ([]byte, error) {
		return []byte("registry pip https://" + imageRegistry + "/simple\nregistry end\n"), nil
	}, nil)
	worktreetest.NoError(f, err)
}

func (f *fixture) try(request Request) (made *Plan, err error) {
	if f.said = ""; request.Repo == "" {
		request.Repo = f.checkout
	}
	err = With(f.Context(), f.host, request, func(p *Plan) error {
		made = p
		return nil
	})
	return made, err
}

func (f *fixture) plan(request Request) *Plan {
	f.Helper()
	p, err := f.try(request)
	worktreetest.NoError(f, err)
	return p
}

// store plans a sandbox, and stores its record as if it had been made.
func (f *fixture) store(request Request) *record.Sandbox {
	f.Helper()
	box := f.plan(request).Box
	box.ID, box.Phase = record.NewID(), record.Ready
	worktreetest.NoError(f, os.MkdirAll(box.Path(), 0o700))
	worktreetest.NoError(f, box.Save())
	return box
}

func (f *fixture) wantRefusal(request Request, code fault.Code, words string) {
	f.Helper()
	_, err := f.try(request)
	f.wantError(err, code, words)
}

func (f *fixture) wantError(err error, code fault.Code, words string) {
	f.Helper()
	if err == nil || fault.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		f.Errorf("got %v (%s), want %q (%s)", err, fault.CodeOf(err), words, code)
	}
}

// wantSaid checks what was reported since the last plan was begun.
func (f *fixture) wantSaid(words string) {
	f.Helper()
	f.wantIn(f.said, words, true)
}

// wantIn checks whether text holds words.
func (f *fixture) wantIn(text, words string, want bool) {
	f.Helper()
	if strings.Contains(text, words) != want {
		f.Errorf("whether %q is in this should be %v:\n%s", words, want, text)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s: got %#v, want %#v\n%s", what, got, want, f.said)
	}
}
