package toolchain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/internal/toolchain/versions"
	"foundry/state"
)

// The folders of the home's cache. Each has one folder for each CPU.
const (
	storeFolder = "tools"
	// workFolder has micromamba, the channel's index, and the entries that are being filled.
	workFolder = "tool-installer"
	listFolder = "tool-versions"
)

// Store is the tools of one CPU. Until Close, nothing that it has returned can be removed.
type Store struct {
	Home state.Home
	// Arch is the CPU as Go names it.
	Arch      string
	Installer Installer
	Report    progress.Reporter

	mu   sync.Mutex
	held map[string]*state.Lock
	// offline is kept for each source, so that the tools after the first don't wait for the same answer.
	offline map[Source]error
}

// Root is the host's folder that containers have at GuestDir.
func Root(home state.Home, arch string) string { return home.Cache(storeFolder, arch) }

// Root is the host's folder that containers have at GuestDir.
func (s *Store) Root() string { return Root(s.Home, s.Arch) }

// Dir is the host's folder of a stored tool.
func (s *Store) Dir(tool Tool) string { return filepath.Join(s.Root(), tool.entry()) }

func (s *Store) work(parts ...string) string {
	return filepath.Join(append([]string{s.Home.Cache(workFolder, s.Arch)}, parts...)...)
}

// Find returns the best stored version that will do. It needs no network and no container, and ignores Refresh.
func (s *Store) Find(ctx context.Context, want Want) (Tool, bool, error) {
	if err := want.check(); err != nil {
		return Tool{}, false, err
	}
	stored, err := s.stored(want)
	if err != nil {
		return Tool{}, false, err
	}
	known := s.listOf(want)
	if want.Version.Latest && known.Latest != "" {
		want.Version = versions.Constraint{Prefix: known.Latest}
	} else if best := known.candidates(want); want.Version == (versions.Constraint{}) && len(best) > 0 {
		// A project that names no version expects a current one, whichever old one another project has asked for.
		want.Version = versions.Constraint{Prefix: best[0]}
	}
	for _, version := range (list{Versions: stored}).candidates(want) {
		if there, err := s.use(ctx, want.at(version)); there || err != nil {
			return want.at(version), there, err
		}
	}
	return Tool{}, false, nil
}

func (s *Store) stored(want Want) (found []string, err error) {
	entries, err := os.ReadDir(filepath.Join(s.Root(), packageDir(want.Source, want.Package)))
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, entry.Name())
		}
	}
	return found, safefs.IgnoreMissing(err)
}

// Get is Find, but fetches what the store lacks. It may fail with ErrOffline or a *MissingError.
func (s *Store) Get(ctx context.Context, want Want) (tool Tool, err error) {
	settled := func() (found bool) {
		if want.Refresh {
			err = want.check()
		} else if tool, found, err = s.Find(ctx, want); !found && err == nil {
			err = s.listOf(want).ruleOut(want)
		}
		return found || err != nil
	}
	if settled() {
		return tool, err
	}
	if err := s.online(want.Source); err != nil {
		return Tool{}, err
	}
	lock := s.Home.Lock("tool", lockName(filepath.Join(s.Arch, packageDir(want.Source, want.Package))))
	waiting := s.Report.Waiting("another foundry that is fetching " + nameOf(want.Package))
	err = state.WithLock(ctx, lock, waiting, func() error {
		if !settled() {
			tool, err = s.fetch(ctx, want)
		}
		return err
	})
	if errors.Is(err, ErrOffline) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.offline == nil {
			s.offline = map[Source]error{}
		}
		s.offline[want.Source] = err
	}
	return tool, err
}

// Ensure fetches a stored tool again if it has been removed.
func (s *Store) Ensure(ctx context.Context, tool Tool) error {
	exactly := versions.Constraint{Prefix: tool.Version}
	_, err := s.Get(ctx, Want{Source: tool.Source, Package: tool.Package, Version: exactly, exact: true})
	return err
}

func (s *Store) online(source Source) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.offline[source]; err != nil {
		return err
	}
	return s.Installer.Ready()
}

// use reports whether a tool is there. If so, it notes the time, and keeps the tool there until Close.
func (s *Store) use(ctx context.Context, tool Tool) (there bool, err error) {
	if err := s.hold(ctx, s.Dir(tool)); err != nil {
		return false, err
	}
	err = os.Chtimes(s.Dir(tool), time.Time{}, time.Now())
	return err == nil, safefs.IgnoreMissing(err)
}

// hold keeps Remove from a folder of the cache until Close.
func (s *Store) hold(ctx context.Context, dir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[dir] != nil {
		return nil
	}
	lock, err := state.AcquireShared(ctx, useLock(s.Home, dir), nil)
	if err != nil {
		return err
	}
	if s.held == nil {
		s.held = map[string]*state.Lock{}
	}
	s.held[dir] = lock
	return nil
}

// Close lets go of what the store has returned.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lock := range s.held {
		err = errors.Join(err, lock.Unlock())
	}
	clear(s.held)
	return err
}

func useLock(home state.Home, dir string) string {
	return home.Lock("used", lockName(strings.TrimPrefix(dir, home.Cache()+"/")))
}

func lockName(name string) string { return strings.ReplaceAll(name, "/", "=") }
