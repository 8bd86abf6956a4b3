package plan

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/hostpath"
	"foundry/internal/hostprogram"
	"foundry/internal/record"
	"foundry/worktree"
)

// checkNewMounts refuses mounts with which an agent could swap a mounted folder for a symlink, or
// change what the host's git obeys. It checks both ways: this sandbox's agent, and any other's.
func checkNewMounts(ctx context.Context, box *record.Sandbox) error {
	if err := checkCanMount(box); err != nil {
		return err
	}
	others, err := neighbours(box)
	if err != nil {
		return err
	}
	if err := checkNesting(box, others); err != nil {
		return err
	}
	for _, other := range others {
		if err := hostpath.CheckNesting(other.Settings.Mounts, hostpath.Writable(box.Settings.Mounts)...); err != nil {
			return fault.New(fault.Refused, "the sandbox %s stands in the way: %w", other.Name, err).
				Hint("mount the outer folder read-only, or destroy %s first", other.Name)
		}
	}
	return checkHostGit(ctx, box, slices.DeleteFunc(others, allowsDanger))
}

func allowsDanger(box *record.Sandbox) bool { return box.Settings.DangerousMounts }

// CheckMounts checks the mounts again, before each time that the engine binds them. A
// restore, or a foundry of format 1, may have made what checkNewMounts refuses.
func CheckMounts(ctx context.Context, box *record.Sandbox) error {
	others, err := neighbours(box)
	if err != nil {
		return err
	}
	active := slices.DeleteFunc(slices.Clone(others), func(other *record.Sandbox) bool {
		_, starting := gatewayd.Alive(other.Path())
		return other.Stopped && !starting
	})
	if err := checkNesting(box, active); err != nil {
		return fault.New(fault.Refused, "%w", err).Hint("stop the sandbox that can write it, and try again")
	}
	for _, mount := range box.Settings.Mounts {
		if err := mount.Recheck(); err != nil {
			return err
		}
	}
	// Format 1 didn't record the flag, so its sandboxes go on starting.
	others = slices.DeleteFunc(others, func(o *record.Sandbox) bool { return allowsDanger(o) || o.Version == 1 })
	if err := checkHostGit(ctx, box, others); fault.CodeOf(err) == hostpath.CodeDangerous && box.Version == 1 {
		box.Host.Report.Warn("%v", err)
	} else if err != nil {
		return err
	}
	return hostprogram.MarkWritable(ctx, box.Host.Home, box.Host.Report, hostpath.Writable(box.Settings.Mounts)...)
}

// neighbours returns the other sandboxes, those being made included, if any of them could matter.
func neighbours(box *record.Sandbox) ([]*record.Sandbox, error) {
	if len(box.Settings.Mounts) == 0 && !filepath.IsAbs(box.Source.Location) {
		return nil, nil
	}
	all, err := box.Host.ReadAll()
	return slices.DeleteFunc(all, func(other *record.Sandbox) bool {
		return box.ID != "" && other.ID == box.ID || other.Phase == record.Removing
	}), err
}

// checkNesting refuses a mount whose source lies below a folder that a sandbox writes.
func checkNesting(box *record.Sandbox, others []*record.Sandbox) error {
	var writable []string
	for _, other := range others {
		writable = append(writable, box.Host.Home.Worktree(other.Name), other.Path("guest"))
		writable = append(writable, hostpath.Writable(other.Settings.Mounts)...)
	}
	return hostpath.CheckNesting(box.Settings.Mounts, writable...)
}

// checkHostGit refuses a writable mount of what the host's git obeys. The
// gateway runs that git whenever the agent fetches or pushes.
// others are the sandboxes whose user has not accepted that risk.
func checkHostGit(ctx context.Context, box *record.Sandbox, others []*record.Sandbox) error {
	if allowsDanger(box) {
		return nil
	}
	if own := hostpath.Writable(box.Settings.Mounts); len(own) > 0 {
		paths, err := worktree.UserConfigPaths(ctx)
		if err != nil {
			return err
		}
		if mount, path, found := hostpath.Overlap(own, paths); found {
			return gitExposed("the writable mount %q holds your git settings (%s)", mount, path)
		}
		seen := map[string]bool{}
		for _, box := range append([]*record.Sandbox{box}, others...) {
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
	paths := sync.OnceValues(func() ([]string, error) { return box.Source.HostGitPaths(ctx) })
	for _, other := range others {
		if theirs := hostpath.Writable(other.Settings.Mounts); len(theirs) > 0 {
			paths, err := paths()
			if err != nil {
				return err
			}
			if _, path, found := hostpath.Overlap(theirs, paths); found {
				const mounted = "the sandbox %s has a writable mount of this source's git files (%s)"
				return gitExposed(mounted, other.Name, path)
			}
		}
	}
	return nil
}

func gitExposed(format, who, path string) error {
	format += ", through which an agent could run programs on the host"
	return fault.New(hostpath.CodeDangerous, format, who, path).
		Hint("mount it read-only with :ro, or mount a narrower folder; " +
			"--allow-dangerous-mount makes the sandbox anyway")
}
