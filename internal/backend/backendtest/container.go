package backendtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"foundry/internal/backend"
)

// status is a container's. For a missing one, it is zero and isn't kept.
func (f *Fake) status(id backend.ID) *backend.Status {
	return &cmp.Or(f.resources[id], &backend.Resource{}).Status
}

// SetStatus plays what happens to a container behind foundry's back, such as a crash.
func (f *Fake) SetStatus(id backend.ID, status backend.Status) {
	f.lock.Lock()
	defer f.lock.Unlock()
	*f.status(id) = status
}

// Start implements backend.Backend.
func (f *Fake) Start(_ context.Context, id backend.ID) error {
	return call(f, "Start", func() error {
		status := f.status(id)
		if f.resources[f.networks[id]] == nil || status.Paused {
			return refusedIf(true, "%s is paused or missing, or its network is gone", id)
		}
		*status = backend.Status{Exists: true, Running: true}
		return nil
	})
}

// Stop implements backend.Backend.
func (f *Fake) Stop(_ context.Context, id backend.ID, _ time.Duration) error {
	return call(f, "Stop", func() error {
		status := f.status(id)
		if status.Running {
			*status = backend.Status{Exists: true, Ended: true, ExitCode: 137}
		}
		return nil
	})
}

// Rename implements backend.Renamer.
func (f *Fake) Rename(_ context.Context, id, to backend.ID) error {
	return call(f, "Rename", func() error {
		found := f.resources[id]
		if found == nil || f.resources[to] != nil {
			return refusedIf(true, "%s is missing, or %s is taken", id, to)
		}
		found.ID, found.Name = to, string(to)
		f.resources[to], f.networks[to] = found, f.networks[id]
		delete(f.resources, id)
		delete(f.networks, id)
		return nil
	})
}

// Pause implements backend.Pauser.
func (f *Fake) Pause(_ context.Context, id backend.ID) error { return f.setPaused("Pause", id, true) }

// Unpause implements backend.Pauser.
func (f *Fake) Unpause(_ context.Context, id backend.ID) error {
	return f.setPaused("Unpause", id, false)
}

func (f *Fake) setPaused(method string, id backend.ID, paused bool) error {
	return call(f, method, func() error {
		status := f.status(id)
		if !status.Running || status.Paused == paused {
			return refusedIf(true, "%s is not running, or is so already", id)
		}
		status.Paused = paused
		return nil
	})
}

// Inspect implements backend.Backend.
func (f *Fake) Inspect(_ context.Context, id backend.ID) (backend.Status, error) {
	return ask(f, "Inspect", func() (backend.Status, error) { return *f.status(id), nil })
}

// Logs implements backend.Backend. The fake's containers print nothing.
func (f *Fake) Logs(_ context.Context, id backend.ID) (string, error) {
	return "", call(f, "Logs", func() error { return refusedIf(!f.status(id).Exists, "no container is %s", id) })
}

// Connect implements backend.Backend.
func (f *Fake) Connect(_ context.Context, id backend.ID, to backend.Target) (io.ReadWriteCloser, error) {
	near, far := net.Pipe()
	opened := &stream{Conn: near, fake: f}
	err := call(f, "Connect", func() error {
		status := f.status(id)
		if to.Helper == nil && status.Paused || (to.Helper == nil || id != "") && !status.Running {
			return refusedIf(true, "%s: %w", id, backend.ErrNotRunning)
		}
		if to.Helper != nil {
			f.helpers++
			opened.helper = backend.ID(fmt.Sprint("helper-", f.helpers))
			f.add(backend.KindContainer, opened.helper, to.Owner)
			f.resources[opened.helper].Status.Running = true
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	go func() {
		f.Serve(id, to, far)
		_ = far.Close() // a pipe's Close can't fail
	}()
	return opened, nil
}

type stream struct {
	net.Conn
	fake   *Fake
	helper backend.ID
}

func (s *stream) Close() error {
	s.fake.lock.Lock()
	defer s.fake.lock.Unlock()
	delete(s.fake.resources, s.helper)
	return s.Conn.Close()
}
