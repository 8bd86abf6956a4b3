package record

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/state"
)

// countingDriver counts the connections to a back end, and fails them while down is set.
type countingDriver struct {
	*backendtest.Fake
	opened int
	down   error
}

func (d *countingDriver) Open(context.Context, backend.Endpoint, progress.Reporter) (backend.Backend, error) {
	d.opened++
	return d.Fake, d.down
}

func TestAnEngineIsOpenedOnceButAFailureIsNotKept(t *testing.T) {
	t.Parallel()
	host, down := newHost(t), errors.New("no answer")
	driver := &countingDriver{Fake: backendtest.New(), down: down}
	host.Driver = driver
	if _, err := host.CurrentEngine(t.Context()); !errors.Is(err, down) {
		t.Fatalf("an engine that is down gives %v", err)
	}
	driver.down = nil
	for range 2 {
		_, err := host.CurrentEngine(t.Context())
		must(t, err)
	}
	if driver.opened != 2 {
		t.Errorf("the engine was opened %d times, want once in vain and once for good", driver.opened)
	}
}

func TestAnotherEngineAtTheSameEndpointIsRefused(t *testing.T) {
	t.Parallel()
	host, fake := newHost(t), backendtest.New()
	host.Driver = fake
	box := &Sandbox{Host: host}
	box.Docker.Host, box.Docker.ID = "unix:///engine", fake.About.ID
	_, err := box.VerifiedEngine(t.Context())
	must(t, err)
	box.Docker.ID = "an earlier one"
	if _, err := box.VerifiedEngine(t.Context()); fault.CodeOf(err) != CodeOtherEngine {
		t.Errorf("got %v", err)
	}
}

func TestASandboxOwnsOnlyWhatHasItsID(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	box := &Sandbox{Host: host, Record: Record{ID: NewID(), Name: "a"}}
	all, own := host.Owner(), box.Owner()
	if all.Home == "" || all.ID != "" || own.Home != all.Home || own.ID != box.ID || own.Name != "a" {
		t.Errorf("the home's owner is %+v, and the sandbox's %+v", all, own)
	}
}

func TestTheUsersConfigSetsGitsTimeout(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	file, err := state.ConfigFile(host.Getenv)
	must(t, errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700)))
	must(t, os.WriteFile(file, []byte("git: {timeout: 7s}"), 0o600))
	settings, err := host.UserConfig()
	if must(t, err); host.Transfer(settings).Silence != 7*time.Second {
		t.Errorf("git may be silent for %s", host.Transfer(settings).Silence)
	}
	must(t, os.WriteFile(file, []byte("git: {timeot: 7s}"), 0o600))
	if _, err := host.UserConfig(); fault.CodeOf(err) != fault.Config {
		t.Errorf("a misspelt key gives %v", err)
	}
}

func TestWorkThatADiffMissesIsNamed(t *testing.T) {
	t.Parallel()
	for work, want := range map[*Work]int{
		nil: 0, {Ahead: 1, Uncommitted: true}: 0, {Elsewhere: 1}: 1, {Elsewhere: 2, Stashed: true}: 2,
	} {
		if warnings := work.Warnings("a"); len(warnings) != want {
			t.Errorf("%+v gives %q, want %d warnings", work, warnings, want)
		}
	}
}
