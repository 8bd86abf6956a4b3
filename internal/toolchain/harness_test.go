package toolchain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/internal/guest"
	"foundry/internal/image/registries"
	"foundry/internal/progress"
	"foundry/internal/toolchain/versions"
	"foundry/state"
)

// fakeInstaller plays the containers, and micromamba and npm in them.
type fakeInstaller struct {
	// packages has each package's versions. npm's latest is the last.
	packages map[string][]string
	// unsolvable is a NAME==VERSION whose dependencies are gone.
	unsolvable string
	hasNode    bool
	notReady   error
	registries []registries.Registry
	// failing is a word of the commands that fail, after they have had their effect.
	failing string
	// unreachable is the host of a registry that doesn't answer.
	unreachable string

	mu        sync.Mutex
	jobs      []Job
	installed []string
	said      []string
}

func newStore(t *testing.T, fake *fakeInstaller) *Store {
	return openStore(t, state.Home(t.TempDir()), fake)
}

// openStore has micromamba already, whose real archive only the acceptance tests have.
func openStore(t *testing.T, home state.Home, fake *fakeInstaller) *Store {
	s := &Store{Home: home, Arch: "amd64", Installer: fake, Report: func(event progress.Event) {
		fake.mu.Lock()
		defer fake.mu.Unlock()
		if event.Kind >= progress.Note {
			fake.said = append(fake.said, event.Text)
		}
	}}
	check(t, home.Create())
	check(t, write(s.work("micromamba-"+micromambaVersion), ""))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// request reads "NAME VERSION".
func request(t *testing.T, text string) versions.Request {
	t.Helper()
	name, version, _ := strings.Cut(text, " ")
	parsed, err := versions.Parse(name, version)
	check(t, err)
	parsed.File = "FILE"
	return parsed
}

func (f *fakeInstaller) Ready() error { return f.notReady }

func (f *fakeInstaller) Inspect(context.Context, ...string) (Offer, error) {
	if f.hasNode {
		return Offer{Versions: map[string]string{"node": "22.1.0", "npm": "10.0.0"}}, nil
	}
	return Offer{}, nil
}

func (f *fakeInstaller) Registries(context.Context, []Tool) ([]registries.Registry, error) {
	if f.registries != nil {
		return f.registries, nil
	}
	return []registries.Registry{
		{Kind: "conda", Rule: "conda.test", URL: "https://conda.test/"},
		{Kind: "npm", Rule: "npm.test", URL: "https://npm.test/"},
	}, nil
}

func (f *fakeInstaller) Run(ctx context.Context, job Job, use func(context.Context, Session) error) error {
	f.mu.Lock()
	f.jobs = append(f.jobs, job)
	f.mu.Unlock()
	if job.Allow[0].String() == f.unreachable {
		return ErrOffline
	}
	return use(ctx, Session{Runner: fakeContainer{f, job}, CABundle: "/ca.pem"})
}

type fakeContainer struct {
	*fakeInstaller
	job Job
}

func (c fakeContainer) Run(_ context.Context, cmd guest.Command) (status guest.ExitStatus, err error) {
	args := cmd.Args
	answer := func(value map[string]any) error { return json.NewEncoder(cmd.Stdout).Encode(value) }
	switch {
	case args[1] == "search":
		var found []condaPackage
		for _, version := range c.packages[args[2]] {
			found = append(found, condaPackage{Name: args[2], Version: version})
		}
		err = answer(map[string]any{"result": map[string]any{"pkgs": found}})
	case slices.Contains(args, c.unsolvable):
		status.Code, err = 1, answer(map[string]any{"solver_problems": []string{"a dependency is gone"}})
	case slices.Contains(args, "--dry-run"):
		name, _, _ := strings.Cut(args[5], "==")
		err = answer(map[string]any{"actions": map[string]any{"LINK": []condaPackage{{Name: name, URL: args[5]}}}})
	case args[1] == "view":
		all := c.packages[args[3]]
		err = answer(map[string]any{"versions": all, "dist-tags": map[string]string{"latest": all[len(all)-1]}})
	case args[1] == "create" || args[1] == "install":
		err = c.install(args[slices.Index(args, "--prefix")+1])
	}
	if err == nil && slices.Contains(args, c.failing) {
		status.Code = 1
		_, err = io.WriteString(cmd.Stderr, "the disk is full")
	}
	return status, err
}

func (c fakeContainer) install(prefix string) error {
	entry := strings.TrimPrefix(prefix, GuestDir+"/")
	c.mu.Lock()
	c.installed = append(c.installed, entry)
	c.mu.Unlock()
	at := slices.IndexFunc(c.job.Mounts, func(m Mount) bool { return m.Target == GuestDir })
	dir, name := filepath.Join(c.job.Mounts[at].Source, entry), filepath.Base(filepath.Dir(entry))
	return errors.Join(
		write(filepath.Join(dir, "conda-meta", name+"-1-0.json"), fmt.Sprintf(`{"files": ["bin/%s", "lib/x"]}`, name)),
		write(filepath.Join(dir, "conda-meta", name+"-extras-1-0.json"), `{"files": ["bin/openssl"]}`),
	)
}
