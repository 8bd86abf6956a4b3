package sandbox

import (
	"context"
	"path"
	"slices"
	"strings"

	"foundry/compose"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project/services"
	"foundry/internal/safefs"
	"foundry/state"
)

// imageVolumes lists the folders that the image declares with VOLUME.
func (b *Sandbox) imageVolumes(ctx context.Context) ([]string, error) {
	engine, err := b.Engine(ctx)
	if err != nil {
		return nil, err
	}
	image, err := engine.ImageConfig(ctx, b.Settings.ImageID)
	for i, target := range image.Volumes {
		image.Volumes[i] = path.Join("/", target)
	}
	return image.Volumes, err
}

// adoptImageVolumes deals with each VOLUME of the image that lies among the
// sandbox's work. The engine mounts one unasked, and what is written there
// reaches neither the host nor the trash. So it may hold only what can be made
// again, and then it becomes one of the sandbox's own volumes.
func (p *Plan) adoptImageVolumes() error {
	s := &p.box.Settings
	for _, target := range p.runtime.image.Volumes {
		inHome, belowHome := strings.CutPrefix(target, hostpath.GuestHome+"/")
		belowWorkspace := strings.HasPrefix(target, hostpath.Workspace+"/")
		switch {
		case slices.ContainsFunc(s.Needs.Volumes, func(v services.Volume) bool { return state.Within(target, v.Target) }),
			slices.ContainsFunc(s.Mounts, func(m hostpath.Mount) bool { return m.Target == target }):
		case strings.HasPrefix(target, "/foundry/"), belowHome && !inCache(inHome):
			return p.hidesWork(target)
		case belowHome, belowWorkspace:
			if p.addVolume(services.OwnVolume(compose.DevService, target)) != nil {
				return p.hidesWork(target)
			}
			p.imageVolumes = append(p.imageVolumes, target)
		}
	}
	return nil
}

// inCache reports whether a path of the home lies in a folder that the trash leaves out anyway.
func inCache(name string) bool {
	return name != "." && (isCache(safefs.Entry{Path: name}) || inCache(path.Dir(name)))
}

func (p *Plan) hidesWork(target string) error {
	return fault.New(CodeImage, "the image %s has a VOLUME at %s, which would hide work from the host and the trash",
		p.box.Settings.Image, target).
		Hint("choose another --image, or list the folder under `volumes` in the config if it may be lost")
}
