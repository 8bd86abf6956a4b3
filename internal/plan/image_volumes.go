package plan

import (
	"path"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/state"
)

// addImageVolumes deals with each VOLUME of the image that lies among the
// sandbox's work. The engine mounts one unasked, and what is written there
// reaches neither the host nor the trash. So it may hold only what can be made
// again, and then it becomes one of the sandbox's own volumes.
func (p *Plan) addImageVolumes() error {
	for _, target := range p.Runtime.image.Volumes {
		inHome, belowHome := strings.CutPrefix(target, hostpath.GuestHome+"/")
		holds := func(volume services.Volume) bool { return state.Within(target, volume.Target) }
		replaces := func(mount hostpath.Mount) bool { return mount.Target == target }
		switch {
		case slices.ContainsFunc(p.project.Setup.Volumes, holds), slices.ContainsFunc(p.Box.Settings.Mounts, replaces):
		case strings.HasPrefix(target, "/foundry/"), belowHome && !inCache(inHome):
			return hidesWork(p.Box, target)
		case belowHome, strings.HasPrefix(target, hostpath.Workspace+"/"):
			if p.project.AddVolume(services.OwnVolume(backend.MainName, target)) != nil {
				return hidesWork(p.Box, target)
			}
			p.imageVolumes = append(p.imageVolumes, target)
		}
	}
	return nil
}

// inCache reports whether a path of the home lies in a folder that the trash leaves out anyway.
func inCache(name string) bool {
	return name != "." && (files.IsCache(name, true) || inCache(path.Dir(name)))
}

// CheckUnignored is for a volume in the workspace that git turns out not to ignore. It
// refuses one that only the image has asked for, and warns of any other.
func (p *Plan) CheckUnignored(target string) error {
	if slices.Contains(p.imageVolumes, target) {
		return hidesWork(p.Box, target)
	}
	p.Box.Host.Report.Warn("git doesn't ignore the volume %s: uncommitted files there are not seen on the host, "+
		"and not kept in the trash", strings.TrimPrefix(target, hostpath.Workspace+"/"))
	return nil
}

func hidesWork(box *record.Sandbox, target string) error {
	const hides = "the image %s has a VOLUME at %s, which would hide work from the host and the trash"
	return fault.New(image.CodeUnavailable, hides, box.Settings.Image, target).
		Hint("choose another --image, or list the folder under `volumes` in the config if it may be lost")
}
