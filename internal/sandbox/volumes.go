package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/internal/capture"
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

// chownVolumes gives the main container's new volumes, which are root's, to its user.
func chownVolumes(ctx context.Context, box *record.Sandbox, engine backend.Backend, runtime plan.Runtime) error {
	const script = `for dir; do [ ! -O "$dir" ] || chown "$0" "$dir" || exit; done`
	uid, gid := plan.GuestIDs(runtime.Engine)
	helper := backend.Container{
		Name: "volumes", Image: box.Settings.ImageID, User: "0:0", WorkingDir: "/",
		Init: true, MayChown: true, HostUsers: runtime.Engine.Remapped,
		Entrypoint: []string{"sh", "-c"}, Command: []string{script, fmt.Sprintf("%d:%d", uid, gid)},
		Limits: backend.Limits{Memory: box.Settings.Memory, PIDs: box.Settings.PIDs},
	}
	for i, mount := range plan.VolumeMounts(box, box.Settings.Project.Volumes) {
		mount.Target, mount.ReadOnly = fmt.Sprint("/foundry/volumes/", i), false
		helper.Mounts, helper.Command = append(helper.Mounts, mount), append(helper.Command, mount.Target)
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.ScriptTimeout)
	defer cancel()
	output := &capture.Head{Limit: 4 << 10}
	code, err := compose.Scripts(engine).RunOnce(ctx, helper, box.Owner(), compose.Streams{Stdout: output, Stderr: output})
	if err == nil && code != 0 {
		err = fmt.Errorf("give the volumes to the sandbox's user: exit code %d: %s", code, bytes.TrimSpace(output.Bytes()))
	}
	return err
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

// checkVolumesIgnored names the volumes in which work could be mistaken for
// saved. It refuses one that the image brought unasked.
func checkVolumesIgnored(ctx context.Context, p *plan.Plan) error {
	box := p.Box
	for _, volume := range box.Settings.Project.Volumes {
		if rel, below := strings.CutPrefix(volume.Target, hostpath.Workspace+"/"); below {
			const ignored = `cd ` + hostpath.Workspace + ` && git check-ignore --quiet "./$1/file"`
			if code, err := Check(ctx, box, box.Container(), &capture.Head{}, ignored, rel); err != nil {
				return err
			} else if code != 0 && slices.Contains(p.ImageVolumes, volume.Target) {
				return p.HidesWork(volume.Target)
			} else if code != 0 {
				box.Host.Report.Warn("git doesn't ignore the volume %s: uncommitted files there are not seen on the host, and not kept in the trash", rel)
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
