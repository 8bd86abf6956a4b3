package sandbox_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/plan"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/network"
	"foundry/state"
)

// repo is the repository of every test. No test changes it.
var repo string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "foundry-lifecycle-")
	if err == nil {
		err = prepare(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
}

// prepare hides the user's settings and package tools, and makes the repository.
func prepare(dir string) error {
	git, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	const script = `set -e; mkdir bin app; ln -s "$0" bin/git; cd app; mkdir conf
echo hello >README; echo /cache >.gitignore; echo setting >conf/db.conf; ln -s db.conf conf/link
git init -q -b main; git add .; git -c user.name=T -c user.email=t@example.invalid commit -qm first`
	cmd := exec.Command("sh", "-c", script, git)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	repo = filepath.Join(dir, "app")
	os.Clearenv()
	if err := os.Setenv("HOME", dir); err != nil {
		return err
	}
	return os.Setenv("PATH", filepath.Join(dir, "bin"))
}

// world is a foundry home with real files and real git. Its back end, gateways, guests and set-up commands are fakes.
type world struct {
	t    *testing.T
	dir  string
	host *record.Host
	fake *backendtest.Roots

	lock sync.Mutex
	env  map[string]string
	// strike, if set, sees each call of a fake, and may fail it.
	strike   func(call string) error
	gateways map[string]bool
	said     []string
	// processes are what every guest says it runs, and gitCode is how its git ends.
	processes [][]string
	gitCode   int
	// refusal, if set, is what every guest finds wrong with its mounts.
	refusal error
}

const testImage = "test-image"

func newWorld(t *testing.T) *world {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	w := &world{t: t, dir: dir, fake: &backendtest.Roots{Fake: backendtest.New()}, gateways: map[string]bool{}}
	w.env = map[string]string{"HOME": filepath.Join(dir, "user"), "SSL_CERT_FILE": w.write("roots.pem", "")}
	w.fake.Images[testImage] = backendtest.Image{ID: "sha256:test"}
	w.fake.Hook, w.fake.Serve = w.backendCall, w.serveGuest
	w.host = &record.Host{
		Home: newHome(t, dir), Getenv: w.getenv, Report: w.report,
		Driver: w.fake, Programs: w.programs(), Commands: commands{w},
	}
	return w
}

// newHome lies in memory if it can, since these tests would wait for the disk some thousand times.
func newHome(t *testing.T, dir string) state.Home {
	if inMemory, err := os.MkdirTemp("/dev/shm", "foundry-lifecycle-"); err == nil {
		t.Cleanup(func() { check(t, os.RemoveAll(inMemory)) })
		dir = inMemory
	}
	return state.Home(filepath.Join(dir, "home"))
}

func (w *world) with(change func()) {
	w.lock.Lock()
	defer w.lock.Unlock()
	change()
}

func (w *world) getenv(name string) (value string) {
	w.with(func() { value = w.env[name] })
	return value
}

func (w *world) report(event progress.Event) { w.with(func() { w.said = append(w.said, event.Text) }) }

// wantSaid checks what was reported since it was last called.
func (w *world) wantSaid(text string) {
	w.t.Helper()
	w.with(func() {
		contains(w.t, strings.Join(w.said, "\n"), text)
		w.said = nil
	})
}

// write makes a file, whose path may be relative to the world's folder.
func (w *world) write(path, content string) string {
	w.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.dir, path)
	}
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(w.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (w *world) configure(yaml string) { w.write("user/.config/foundry/config.yaml", yaml) }

// request is in the mode in which the image isn't asked for its registries.
func request(name string) plan.Request {
	return plan.Request{Repo: repo, Name: name, Image: testImage, Network: network.HostOnly}
}

// create makes a sandbox, and leaves work in it.
func (w *world) create(request plan.Request) *record.Sandbox {
	w.t.Helper()
	box, err := sandbox.Create(w.t.Context(), w.host, request)
	check(w.t, err)
	w.addWork(box)
	return box
}

func (w *world) addWork(box *record.Sandbox) {
	w.write(filepath.Join(box.Checkout().Dir(), "draft"), "an idea")
	w.write(filepath.Join(box.HomeDir(), "notes"), "a note")
}

func (w *world) open(name string) *record.Sandbox {
	w.t.Helper()
	box, err := sandbox.Open(w.t.Context(), w.host, name)
	check(w.t, err)
	return box
}

func (w *world) resources(owner backend.Owner, kinds ...backend.Kind) []backend.Resource {
	w.t.Helper()
	if len(kinds) == 0 {
		kinds = []backend.Kind{backend.KindContainer, backend.KindNetwork, backend.KindVolume}
	}
	found, err := w.fake.List(w.t.Context(), owner, kinds...)
	check(w.t, err)
	return found
}

func (w *world) remove(box *record.Sandbox, kinds ...backend.Kind) {
	w.t.Helper()
	check(w.t, backend.RemoveAll(w.t.Context(), w.fake, box.Owner(), kinds...))
}

// orphans lists what prune would take, as "KIND NAME".
func (w *world) orphans(options sandbox.PruneOptions) (found []sandbox.Orphan, names []string) {
	w.t.Helper()
	findings, err := sandbox.Orphans(w.t.Context(), w.host, options)
	check(w.t, err)
	found = findings.Orphans
	for _, orphan := range found {
		names = append(names, orphan.Kind+" "+orphan.Name)
	}
	return found, names
}

func (w *world) wantStatus(box *record.Sandbox, want record.Status) record.Info {
	w.t.Helper()
	info := status.Describe(w.t.Context(), box)
	listed := status.Infos(w.t.Context(), []*record.Sandbox{box})[0]
	if info.Status != want || listed.Status != want {
		w.t.Fatalf("%s is %s, and listed as %s, want %s: %v", box.Name, info.Status, listed.Status, want, info.Problems)
	}
	return info
}

// wantWhole checks that a sandbox has its work, and that after a start it has all its parts, once.
func (w *world) wantWhole(name string) *record.Sandbox {
	w.t.Helper()
	box := w.open(name)
	check(w.t, sandbox.Start(w.t.Context(), box))
	w.wantStatus(box, record.Running)
	wantFile(w.t, filepath.Join(box.Checkout().Dir(), "README"), "hello\n")
	wantFile(w.t, filepath.Join(box.Checkout().Dir(), "draft"), "an idea")
	wantFile(w.t, filepath.Join(box.HomeDir(), "notes"), "a note")
	containers := w.resources(box.Owner(), backend.KindContainer)
	networks := w.resources(box.Owner(), backend.KindNetwork)
	if len(containers) != 1+len(box.Settings.Project.Services) || len(networks) != 1 || w.open(name).Stopped {
		w.t.Fatalf("%s has %v and %v, or is recorded as stopped", name, containers, networks)
	}
	return box
}

// wantGone checks that nothing is left of a sandbox, without a command that would clear it away.
func (w *world) wantGone(name string) {
	w.t.Helper()
	home := w.host.Home
	var left []string
	for _, pattern := range []string{
		home.Sandbox(name), home.Worktree(name), home.Path("worktrees", ".*"), home.Path("intents", "*", "*.json"),
		home.Path("repos", "*", "work.git", "worktrees", name),
	} {
		found, err := filepath.Glob(pattern)
		check(w.t, err)
		left = append(left, found...)
	}
	for _, resource := range w.resources(backend.Owner{Anyone: true}) {
		if resource.Owner.Name == name || resource.Owner.Name == "" {
			left = append(left, resource.Name)
		}
	}
	if _, alive := w.host.Programs.GatewayAlive(home.Sandbox(name)); alive || len(left) > 0 {
		w.t.Fatalf("%s has left %q; its gateway runs: %v", name, left, alive)
	}
}

// wantNoOrphans allows only a mirror, which is a cache.
func (w *world) wantNoOrphans() {
	w.t.Helper()
	_, names := w.orphans(sandbox.PruneOptions{})
	if slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "mirror ") }) {
		w.t.Fatalf("prune finds %q", names)
	}
}

// nextCommand does what any command does first.
func (w *world) nextCommand(ctx context.Context) []*record.Sandbox {
	w.t.Helper()
	sandbox.Recover(ctx, w.host)
	boxes, err := sandbox.All(ctx, w.host)
	check(w.t, err)
	return boxes
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Fatalf("got %q, want it to contain %q", fmt.Sprint(got), want)
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want || err != nil {
		t.Fatalf("%s has %q, want %q: %v", path, got, want, err)
	}
}
