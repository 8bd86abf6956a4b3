package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/compose"
	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// createVolumes makes the dev container's volumes, and gives the new ones, which are root's, to its user.
func createVolumes(ctx context.Context, box *record.Sandbox, engine *compose.Engine, project *types.Project, facts compose.Facts) error {
	const script = `for dir; do [ ! -O "$dir" ] || chown "$0" "$dir" || exit; done`
	volumes := box.Settings.Project.Volumes
	if len(volumes) == 0 {
		return nil
	}
	if err := engine.CreateVolumes(ctx, project); err != nil {
		return err
	}
	dev := project.Services[compose.DevService]
	service := compose.Hardened("volumes", box.Settings.ImageID, box.Owner())
	service.User, service.UserNSMode, service.CapAdd, service.WorkingDir = "0:0", dev.UserNSMode, []string{"CHOWN"}, "/"
	service.MemLimit, service.PidsLimit = dev.MemLimit, dev.PidsLimit
	uid, gid := plan.GuestIDs(facts)
	service.Entrypoint, service.Command = []string{"sh", "-c"}, []string{script, fmt.Sprintf("%d:%d", uid, gid)}
	for i, mount := range plan.MountVolumes(box, project, volumes) {
		target := fmt.Sprint("/foundry/volumes/", i)
		service.Volumes, service.Command = append(service.Volumes, compose.Volume(mount.Source, target, false)), append(service.Command, target)
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.ScriptTimeout)
	defer cancel()
	output := &capture.Head{Limit: 4 << 10}
	code, err := engine.RunOnce(ctx, service, compose.Streams{Stdout: output, Stderr: output})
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
