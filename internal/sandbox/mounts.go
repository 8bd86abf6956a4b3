package sandbox

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/hostpath"
	"foundry/internal/hostprogram"
	"foundry/worktree"
)

// checkNewMounts refuses a sandbox that would put its mounts, another's or the
// host's git at the mercy of an agent, whichever of the two sandboxes came first.
func (b *Sandbox) checkNewMounts(ctx context.Context) error {
	others, err := b.neighbours()
	if err != nil {
		return err
	}
	if err := b.checkNesting(others); err != nil {
		return err
	}
	for _, other := range others {
		if err := hostpath.CheckNesting(other.Settings.Mounts, hostpath.Writable(b.Settings.Mounts)...); err != nil {
			return fault.New(fault.Refused, "the sandbox %s stands in the way: %w", other.Name, err).
				Hint("mount the outer folder read-only, or destroy %s first", other.Name)
		}
	}
	return b.checkHostGit(ctx, others, func(other *Sandbox) bool { return other.Settings.DangerousMounts })
}

// checkMounts comes before each time that the engine binds the mounts. A
// restore, or a foundry of format 1, may have made what checkNewMounts refuses.
func (b *Sandbox) checkMounts(ctx context.Context) error {
	others, err := b.neighbours()
	if err != nil {
		return err
	}
	active := slices.DeleteFunc(slices.Clone(others), func(other *Sandbox) bool {
		_, starting := gatewayd.Alive(other.Path())
		return other.Stopped && !starting
	})
	if err := b.checkNesting(active); err != nil {
		return fault.New(fault.Refused, "%w", err).Hint("stop the sandbox that can write it, and try again")
	}
	for _, mount := range b.Settings.Mounts {
		if err := mount.Recheck(); err != nil {
			return err
		}
	}
	// Format 1 didn't record the flag, so its sandboxes go on starting.
	accepts := func(box *Sandbox) bool { return box.Settings.DangerousMounts || box.Version == 1 }
	if err := b.checkHostGit(ctx, others, accepts); fault.CodeOf(err) == hostpath.CodeDangerous && b.Version == 1 {
		b.manager.Report.Warn("%v", err)
	} else if err != nil {
		return err
	}
	return hostprogram.MarkWritable(ctx, b.manager.Home, b.manager.Report, hostpath.Writable(b.Settings.Mounts)...)
}

// neighbours returns the other sandboxes, those being made included, if any of them could matter.
func (b *Sandbox) neighbours() ([]*Sandbox, error) {
	if len(b.Settings.Mounts) == 0 && !filepath.IsAbs(b.Source.Location) {
		return nil, nil
	}
	names, err := b.manager.names()
	var others []*Sandbox
	for _, name := range names {
		other, err := b.manager.read(name)
		if err != nil && !errors.Is(err, ErrNoSandbox) {
			return nil, err
		}
		if err == nil && (b.ID == "" || other.ID != b.ID) && other.Phase != Removing {
			others = append(others, other)
		}
	}
	return others, err
}

// checkNesting keeps each of the sandbox's bind sources from below a folder that a sandbox writes.
func (b *Sandbox) checkNesting(others []*Sandbox) error {
	var writable []string
	for _, other := range others {
		writable = append(writable, b.manager.Home.Worktree(other.Name), other.Path("guest"))
		writable = append(writable, hostpath.Writable(other.Settings.Mounts)...)
	}
	return hostpath.CheckNesting(b.Settings.Mounts, writable...)
}

// checkHostGit refuses a writable mount of what the host's git obeys. The
// gateway runs that git whenever the agent fetches or pushes.
func (b *Sandbox) checkHostGit(ctx context.Context, others []*Sandbox, accepts func(*Sandbox) bool) error {
	if b.Settings.DangerousMounts {
		return nil
	}
	others = slices.DeleteFunc(slices.Clone(others), accepts)
	if own := hostpath.Writable(b.Settings.Mounts); len(own) > 0 {
		paths, err := worktree.UserConfigPaths(ctx)
		if err != nil {
			return err
		}
		if mount, path, found := hostpath.Overlap(own, paths); found {
			return gitExposed("the writable mount %q holds your git settings (%s)", mount, path)
		}
		seen := map[string]bool{}
		for _, box := range append([]*Sandbox{b}, others...) {
			if seen[box.Source.Location] {
				continue
			}
			seen[box.Source.Location] = true
			if paths, err = box.Source.HostGitPaths(ctx); err != nil {
				return err
			}
			if mount, path, found := hostpath.Overlap(own, paths); found {
				return gitExposed("the writable mount %q holds git's own files of a sandbox's source (%s)", mount, path)
			}
		}
	}
	paths := sync.OnceValues(func() ([]string, error) { return b.Source.HostGitPaths(ctx) })
	for _, other := range others {
		if theirs := hostpath.Writable(other.Settings.Mounts); len(theirs) > 0 {
			paths, err := paths()
			if err != nil {
				return err
			}
			if _, path, found := hostpath.Overlap(theirs, paths); found {
				return gitExposed("the sandbox %s has a writable mount of this source's git files (%s)", other.Name, path)
			}
		}
	}
	return nil
}

func gitExposed(format, who, path string) error {
	return fault.New(hostpath.CodeDangerous, format+", through which an agent could run programs on the host", who, path).
		Hint("mount it read-only with :ro, or mount a narrower folder; --allow-dangerous-mount makes the sandbox anyway")
}
