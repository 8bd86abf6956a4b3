package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/project/services"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

const devcontainerFile = ".devcontainer/devcontainer.json"

type files = map[string]string

// fixture is a user with a config and a checkout. It is its own Trust, over a real store.
type fixture struct {
	*testing.T
	in       Input
	user     string
	checkout string
	stored   config.Trust
	trustAll bool
	// said has all that the last read has reported.
	said string
}

// newFixture commits the files, less those that a .gitignore among them ignores.
func newFixture(t *testing.T, committed files) *fixture {
	t.Parallel()
	user, err := state.RealPath(t.TempDir())
	worktreetest.NoError(t, err)
	f := &fixture{T: t, user: user, checkout: filepath.Join(user, "app")}
	f.write(files{"README": "hello"})
	worktreetest.ShellWith(t, f.checkout, "git init -q --template=")
	source, err := worktree.ParseSource(t.Context(), f.checkout)
	worktreetest.NoError(t, err)
	f.stored = config.Trust{Home: state.Home(filepath.Join(user, "foundry")), Repo: source.Key}
	f.in = Input{
		Source: source, Workdir: ".", Trust: f, Limits: services.Limits{Memory: 4 << 30, CPUs: 2, PIDs: 1000},
		Report: func(event progress.Event) { f.said += event.Text + "\n" },
	}
	f.commit(committed)
	return f
}

func (f *fixture) AllowsAll() bool { return f.trustAll }

func (f *fixture) Status(item config.Item) (config.Status, error) {
	if f.trustAll {
		return config.Granted, nil
	}
	return f.stored.Status(item)
}

// write writes files, by their names from the top of the checkout.
func (f *fixture) write(contents files) {
	for name, content := range contents {
		path := filepath.Join(f.checkout, name)
		worktreetest.NoError(f, os.MkdirAll(filepath.Dir(path), 0o755))
		worktreetest.NoError(f, os.WriteFile(path, []byte(content), 0o644))
	}
}

func (f *fixture) commit(contents files) {
	f.write(contents)
	worktreetest.ShellWith(f.T, f.checkout, "git add -A; git -c maintenance.auto=false commit -qm change")
	var err error
	f.in.Tree, err = worktree.MirrorOf(f.stored.Home, f.in.Source).Peek(f.Context(), "HEAD")
	worktreetest.NoError(f, err)
}

// configure writes the user's own config.
func (f *fixture) configure(text string) { f.write(files{"../.config/foundry/config.yaml": text}) }

func (f *fixture) input() Input {
	project, err := os.ReadFile(filepath.Join(f.checkout, config.ProjectFile))
	if !errors.Is(err, fs.ErrNotExist) {
		worktreetest.NoError(f, err)
	}
	getenv := func(name string) string { return map[string]string{"HOME": f.user}[name] }
	layers, err := config.Load(getenv, config.Repo{Project: project, Checkout: f.checkout})
	worktreetest.NoError(f, err)
	f.in.Config, err = layers.Resolve(f.trustAll)
	worktreetest.NoError(f, err)
	f.said = ""
	return f.in
}

func (f *fixture) read() *Project {
	f.Helper()
	p, err := Read(f.Context(), f.input())
	worktreetest.NoError(f, err)
	return p
}

// trust grants what `foundry trust` would, and returns each item as "key: value".
func (f *fixture) trust() (granted []string) {
	f.Helper()
	items, _, err := TrustItems(f.Context(), f.input())
	worktreetest.NoError(f, err)
	worktreetest.NoError(f, f.stored.Add(f.Context(), items))
	for _, item := range items {
		granted = append(granted, item.Key+": "+item.Value.Value)
	}
	return granted
}

func (f *fixture) wantRefusal(code fault.Code, words string) {
	f.Helper()
	_, err := Read(f.Context(), f.input())
	worktreetest.WantFailure(f.T, err, words)
	f.equal("the error's code", fault.CodeOf(err), code)
}

func (f *fixture) wantSaid(words string) {
	f.Helper()
	if !strings.Contains(f.said, words) {
		f.Errorf("nothing said %q in:\n%s", words, f.said)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s: got %#v, want %#v\n%s", what, got, want, f.said)
	}
}

// serviceNames returns the names of the services that run, with spaces between them.
func serviceNames(p *Project) string {
	var names []string
	for _, service := range p.Setup.Services {
		names = append(names, service.Name)
	}
	return strings.Join(names, " ")
}

func volumeTargets(volumes []services.Volume) (targets []string) {
	for _, volume := range volumes {
		targets = append(targets, volume.Target)
	}
	return targets
}
