package sandbox

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/confine/store"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// measureTimeout bounds the walks, since a sandbox can make files without end.
const measureTimeout = 10 * time.Second

// DiskUse is the room that things take in the foundry home, in bytes. Its JSON is a contract.
type DiskUse struct {
	// Sandbox is one sandbox's files, home and checkpoints, and Sandboxes those of all. Only one of them is set.
	Sandbox      *int64 `json:"sandbox,omitempty"`
	Sandboxes    *int64 `json:"sandboxes,omitempty"`
	Repositories int64  `json:"repositories"`
	Trash        int64  `json:"trash"`
	Installs     int64  `json:"installs"`
	Tools        int64  `json:"tools"`
	// Volumes is what the same sandboxes have in their engines, with `files: volume`.
	Volumes int64 `json:"volumes,omitempty"`
	// RunCaches are those of `foundry run`.
	RunCaches int64 `json:"run_caches,omitempty"`
	// Partial says that there were too many files to count in time, or that an engine didn't answer, so that the
	// figures are too low.
	Partial bool `json:"partial,omitempty"`
}

// MeasureDisk measures the home. With a box, it leaves out the other sandboxes.
func MeasureDisk(ctx context.Context, host *record.Host, box *record.Sandbox) (use DiskUse, err error) {
	all, err := listCached(ctx, host)
	if err != nil {
		return use, err
	}
	for _, c := range all {
		if c.kind == kindInstall {
			use.Installs += c.size
		} else {
			use.Tools += c.size
		}
	}
	walking, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	measure := func(total *atomic.Int64, dir string) {
		group.Go(func() error {
			size, err := safefs.DiskUse(walking, dir)
			total.Add(size)
			// A running sandbox may move what is being counted.
			return fault.OnlyIf(walking.Err() == nil && !errors.Is(err, safefs.ErrChanged), safefs.IgnoreMissing(err))
		})
	}
	var sandboxes, repositories, trash, runCaches atomic.Int64
	measure(&runCaches, store.CachesDir(host.Home))
	measure(&trash, host.Home.Path("trash"))
	measure(&repositories, host.Home.Path("repos"))
	var names []string
	if box != nil {
		names = []string{box.Name}
	} else {
		names, err = host.Home.Names("sandboxes")
	}
	var volumes atomic.Int64
	var uncounted atomic.Bool
	for _, name := range names {
		group.Go(func() error {
			if each, unread := host.Read(name); unread == nil && each.InVolumes() && each.Phase == record.Ready {
				found, unanswered := surveyVolumes(walking, each, hostpath.Workspace, worktree.GuestGitDir,
					worktree.GuestObjects, hostpath.GuestHome)
				volumes.Add(max(found.Bytes, 0))
				uncounted.CompareAndSwap(false, found.Partial || unanswered != nil)
			}
			return nil
		})
		measure(&sandboxes, host.Home.Sandbox(name))
		measure(&sandboxes, host.Home.Worktree(name))
	}
	err = errors.Join(err, group.Wait(), context.Cause(ctx))
	use.Repositories, use.Trash, use.Partial = repositories.Load(), trash.Load(), walking.Err() != nil
	use.RunCaches, use.Volumes, use.Partial = runCaches.Load(), volumes.Load(), use.Partial || uncounted.Load()
	if box != nil {
		use.Sandbox = new(sandboxes.Load())
	} else {
		use.Sandboxes = new(sandboxes.Load())
	}
	return use, err
}
