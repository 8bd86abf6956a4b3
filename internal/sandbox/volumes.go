package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/compose"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project/services"
	"foundry/internal/safefs"
)

// HasVolumes reports whether the sandbox keeps data on the engine's disk, which the trash doesn't.
func (b *Sandbox) HasVolumes() bool {
	needs := b.Settings.Needs
	return len(needs.Volumes) > 0 || slices.ContainsFunc(needs.Services, func(s services.Service) bool { return len(s.Volumes) > 0 })
}

// createVolumes makes the dev container's volumes, and gives the new ones, which are root's, to its user.
func (b *Sandbox) createVolumes(ctx context.Context, engine *compose.Engine, project *types.Project, facts compose.Facts) error {
	const script = `for dir; do [ ! -O "$dir" ] || chown "$0" "$dir" || exit; done`
	volumes := b.Settings.Needs.Volumes
	if len(volumes) == 0 {
		return nil
	}
	if err := engine.CreateVolumes(ctx, project); err != nil {
		return err
	}
	dev := project.Services[compose.DevService]
	service := compose.Hardened("volumes", b.Settings.ImageID, b.Owner())
	service.User, service.UserNSMode, service.CapAdd, service.WorkingDir = "0:0", dev.UserNSMode, []string{"CHOWN"}, "/"
	service.MemLimit, service.PidsLimit = dev.MemLimit, dev.PidsLimit
	uid, gid := guestIDs(facts)
	service.Entrypoint, service.Command = []string{"sh", "-c"}, []string{script, fmt.Sprintf("%d:%d", uid, gid)}
	for i, mount := range b.mountVolumes(project, volumes) {
		target := fmt.Sprint("/foundry/volumes/", i)
		service.Volumes, service.Command = append(service.Volumes, compose.Volume(mount.Source, target, false)), append(service.Command, target)
	}
	ctx, cancel := b.answerWithin(ctx, scriptTimeout)
	defer cancel()
	output := &Capture{Limit: 4 << 10}
	code, err := engine.RunOnce(ctx, service, compose.Streams{Stdout: output, Stderr: output})
	if err == nil && code != 0 {
		err = fmt.Errorf("give the volumes to the sandbox's user: exit code %d: %s", code, bytes.TrimSpace(output.Bytes()))
	}
	return err
}

// makeVolumePoints is makeMountPoints for the volumes.
func (b *Sandbox) makeVolumePoints() error {
	for _, volume := range b.Settings.Needs.Volumes {
		for _, folder := range []string{hostpath.Workspace, hostpath.GuestHome} {
			if rel, below := strings.CutPrefix(volume.Target, folder+"/"); below {
				if err := safefs.In(b.hostFolder(folder), func(root *safefs.Root) error { return root.MkdirAll(rel) }); err != nil {
					return fault.New(fault.Failed, "mount a volume at %s: %w", volume.Target, err).Hint("move away what is in its place, in %s", b.hostFolder(folder))
				}
			}
		}
	}
	return nil
}

// checkVolumesIgnored names the volumes in which work could be mistaken for
// saved. It refuses one that the image brought unasked.
func (p *Plan) checkVolumesIgnored(ctx context.Context) error {
	b := p.box
	for _, volume := range b.Settings.Needs.Volumes {
		if rel, below := strings.CutPrefix(volume.Target, hostpath.Workspace+"/"); below {
			const ignored = `cd ` + hostpath.Workspace + ` && git check-ignore --quiet "./$1/file"`
			if code, err := b.check(ctx, b.Container(), &Capture{}, ignored, rel); err != nil {
				return err
			} else if code != 0 && slices.Contains(p.imageVolumes, volume.Target) {
				return p.hidesWork(volume.Target)
			} else if code != 0 {
				b.manager.Report.Warn("git doesn't ignore the volume %s: uncommitted files there are not seen on the host, and not kept in the trash", rel)
			}
		}
	}
	return nil
}
