package record

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"foundry/internal/backend"
	"foundry/internal/progress"
	"foundry/state"
)

// slowDriver answers after a delay.
type slowDriver struct {
	backend.Driver
	delay time.Duration
}

func (d slowDriver) Open(context.Context, backend.Endpoint, progress.Reporter) (backend.Backend, error) {
	time.Sleep(d.delay)
	if d.delay > briefWait {
		return nil, os.ErrDeadlineExceeded
	}
	return nil, nil
}

func TestListingsWaitLongForASilentEngineOnlyOnce(t *testing.T) {
	home := state.Home(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		const dead, slow = time.Minute, 2 * time.Second
		at := backend.Endpoint{Host: "ssh://far.test"}
		mark := (&Host{Home: home}).silenceMark(at)
		for i, step := range []struct{ markAge, delay, want time.Duration }{
			{0, dead, briefWait}, {0, dead, silentWait}, {silentFor, dead, briefWait},
			{0, slow, silentWait}, {0, slow, slow}, // the first has connected after all
		} {
			// A file gets the real time, which isn't the bubble's.
			then := time.Now().Add(-step.markAge)
			if err := os.Chtimes(mark, then, then); err != nil && !os.IsNotExist(err) {
				t.Fatal(err)
			}
			box := &Sandbox{Host: &Host{Home: home, Driver: slowDriver{delay: step.delay}}}
			box.Docker.Endpoint = at
			began := time.Now()
			ctx, cancel := box.Briefly(t.Context())
			_, err := box.Engine(ctx)
			cancel()
			if waited := time.Since(began); waited != step.want || (err == nil) != (waited == step.delay) {
				t.Errorf("listing %d waited %s, want %s: %v", i, waited, step.want, err)
			}
			time.Sleep(dead)
		}
	})
}
