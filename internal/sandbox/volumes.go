package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// createVolumes makes the main container's volumes.
func createVolumes(ctx context.Context, box *record.Sandbox, engine backend.Backend, runtime plan.Runtime) error {
	spec, mounts := plan.EmptySpec(box), plan.VolumeMounts(box, box.Settings.Project.Volumes)
	if len(mounts) == 0 {
		return nil
	}
	for _, mount := range mounts {
		spec.Volumes = append(spec.Volumes, mount.Source)
	}
	if err := engine.Apply(ctx, spec); err != nil {
		return err
	}
	return chownVolumes(ctx, box, engine, runtime)
}

// makeVolumePoints is makeMountPoints for the volumes.
func makeVolumePoints(box *record.Sandbox) error {
	for _, volume := range box.Settings.Project.Volumes {
		for _, folder := range []string{hostpath.Workspace, hostpath.GuestHome} {
			if rel, below := strings.CutPrefix(volume.Target, folder+"/"); below {
				if err := safefs.In(box.HostFolder(folder), func(root *safefs.Root) error { return root.MkdirAll(rel) }); err != nil {
					return fault.New(fault.Failed, "mount a volume at %s: %w", volume.Target, err).Hint("move away what is in its place, in %s", box.HostFolder(folder))
				}
			}
		}
	}
	return nil
}

// makeMountPoints makes what Docker would otherwise make as root, in folders that are the user's.
func makeMountPoints(box *record.Sandbox) error {
	for _, mount := range box.Settings.Mounts {
		for _, folder := range []string{hostpath.Workspace, hostpath.GuestHome} {
			rel, below := strings.CutPrefix(mount.Target, folder+"/")
			if !below {
				continue
			}
			err := safefs.In(box.HostFolder(folder), func(root *safefs.Root) error {
				parent := safefs.Dir(filepath.Dir(mount.Source))
				if info, err := parent.Lstat(filepath.Base(mount.Source)); err != nil || info.IsDir() {
					return root.MkdirAll(rel)
				}
				if info, err := root.Lstat(rel); err == nil && info.Mode().IsRegular() {
					return nil
				} else if err == nil {
					return fmt.Errorf("%s is not a plain file", rel)
				}
				return root.Write(rel, strings.NewReader(""), 0o644)
			})
			if err != nil {
				return fault.New(fault.Failed, "mount at %s: %w", mount.Target, err).Hint("move away what is in its place, in %s", box.HostFolder(folder))
			}
		}
	}
	return nil
}

func checkWorkdir(box *record.Sandbox) error {
	for _, mount := range box.Settings.Mounts {
		if state.Within(box.Workdir(), mount.Target) {
			return nil
		}
	}
	// A path through a symlink of the repository is for the sandbox to resolve.
	if !safefs.Dir(box.Checkout().Dir()).Exists(box.Settings.Workdir) {
		return fault.New(fault.NotFound, "the workspace has no folder %q", box.Settings.Workdir).Hint("--wd takes a folder of the repository, from its top")
	}
	return nil
}
