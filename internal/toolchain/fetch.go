package toolchain

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/state"
)

// fetchTimeout bounds the fetching of one tool.
const fetchTimeout = 30 * time.Minute

// GuestScratch is a folder of an installer's container that is on the same disk as its entry, and is thrown away.
const GuestScratch = GuestDir + "/scratch"

// fetch asks the registry for its versions, and installs the best unless that is stored. It needs the package's lock.
func (s *Store) fetch(ctx context.Context, want Want) (Tool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("it took more than %s", fetchTimeout))
	defer cancel()
	if err := s.hold(ctx, s.work()); err != nil {
		return Tool{}, err
	}
	if err := safefs.Dir(s.work()).Make(0o755); err != nil {
		return Tool{}, err
	}
	if err := os.Chtimes(s.work(), time.Time{}, time.Now()); err != nil {
		return Tool{}, err
	}
	if want.Source == FromConda {
		return s.fetchConda(ctx, want)
	}
	return s.fetchNPM(ctx, want)
}

// staging is a folder that stands in for the whole store in an installer's container, so that a tool is installed at
// its final path, and yet can touch no other.
type staging struct {
	store *Store
	dir   string
}

// stage calls use with an empty staging folder. The package's lock makes the folder's name this call's own.
func (s *Store) stage(want Want, use func(staging) error) error {
	dir := s.work("staging", lockName(packageDir(want.Source, want.Package)))
	return safefs.WithScratch(dir, func() error {
		if err := safefs.Dir(filepath.Join(dir, path.Base(GuestScratch))).Make(0o755); err != nil {
			return err
		}
		return use(staging{s, dir})
	})
}

func (st staging) mount() Mount { return Mount{Source: st.dir, Target: GuestDir} }

// check runs the program that the want names, if it names one, in the environment of cmd.
func (st staging) check(ctx context.Context, in Runner, want Want, tool Tool, cmd guest.Command) error {
	if len(want.Check) == 0 {
		return nil
	}
	cmd.Args = append([]string{path.Join(tool.Prefix(), "bin", want.Check[0])}, want.Check[1:]...)
	return st.store.run(ctx, in, cmd)
}

// commit moves a finished tool into the store. Its container must have ended.
func (st staging) commit(ctx context.Context, tool Tool) error {
	s := st.store
	if info, err := safefs.Dir(st.dir).Lstat(tool.entry()); err != nil || !info.IsDir() {
		return fmt.Errorf("the installer has made no folder %s", tool.Prefix())
	}
	parent, name := safefs.Split(s.Dir(tool))
	if err := parent.Make(0o755); err != nil {
		return err
	}
	if err := s.hold(ctx, s.Dir(tool)); err != nil {
		return err
	}
	if err := state.SyncAll(st.dir); err != nil {
		return err
	}
	if err := crashpoint.At("tools.staged"); err != nil {
		return err
	}
	if err := safefs.Dir(st.dir).Rename(tool.entry(), parent, name); err != nil {
		return err
	}
	_, err := s.use(ctx, tool)
	return err
}
